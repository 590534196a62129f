//! Which of each service's settings say who is asking, and which say where.

use object_store::aws::AmazonS3ConfigKey as Amazon;
use object_store::azure::AzureConfigKey as Azure;
use object_store::gcp::GoogleConfigKey as Google;

pub(super) struct Service<K: 'static> {
    /// What its variables start with.
    pub(super) prefix: &'static str,
    pub(super) usual_variables: &'static str,
    /// Any one of these keeps the library from asking the machine.
    pub(super) credentials: &'static [K],
    /// What belongs to those.
    pub(super) companions: &'static [K],
    /// The first that is set counts.
    pub(super) endpoints: &'static [K],
}

pub(super) const REGIONS: [Amazon; 2] = [Amazon::Region, Amazon::DefaultRegion];

pub(super) const S3: Service<Amazon> = Service {
    prefix: "AWS_",
    usual_variables: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    credentials: &[
        Amazon::AccessKeyId,
        Amazon::WebIdentityTokenFile,
        Amazon::ContainerCredentialsRelativeUri,
        Amazon::ContainerAuthorizationTokenFile,
        Amazon::SkipSignature,
    ],
    companions: &[Amazon::SecretAccessKey, Amazon::Token, Amazon::RoleArn],
    endpoints: &[Amazon::S3Endpoint, Amazon::Endpoint],
};

pub(super) const GOOGLE: Service<Google> = Service {
    prefix: "GOOGLE_",
    usual_variables: "GOOGLE_APPLICATION_CREDENTIALS",
    credentials: &[
        Google::ApplicationCredentials,
        Google::ServiceAccount,
        Google::ServiceAccountKey,
        Google::BearerToken,
        Google::SkipSignature,
    ],
    companions: &[],
    endpoints: &[Google::BaseUrl],
};

pub(super) const AZURE: Service<Azure> = Service {
    prefix: "AZURE_",
    usual_variables: "AZURE_STORAGE_ACCOUNT_KEY",
    credentials: &[
        Azure::AccessKey,
        Azure::SasKey,
        Azure::Token,
        Azure::ClientSecret,
        Azure::FederatedTokenFile,
        Azure::UseAzureCli,
    ],
    companions: &[],
    endpoints: &[Azure::Endpoint],
};
