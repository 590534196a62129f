//! A simulated processor, for machines without SNP. **It protects nothing.**
//!
//! Its root keys follow from this source, so anyone can sign any report under them, and its sealing
//! key follows from its arguments. A verifier refuses it unless its policy sets
//! [`danger_accept_simulated`](crate::Policy::danger_accept_simulated).

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair};
use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DnType, IsCa, Issuer, KeyPair,
    PublicKeyData, date_time_ymd,
};
use veilrag_crypto::{Secret, sha256};
use x509_cert::der::Encode;

use crate::chain::{CHIP_ID_EXTENSION, ask_name, level_extension};
use crate::report::{REPORT_BYTES, SCALAR_BYTES, guest_policy, offset, platform_info};
use crate::{
    Chain, Evidence, Floors, Measurement, Platform, PlatformError, Product, ReportData, Stage,
};

pub(crate) const ASK_SERIAL: u64 = 2;
const GUEST_POLICY: u64 = guest_policy::ALWAYS_SET | guest_policy::SMT;

/// Makes reports in the real format, at the firmware levels of the default policy.
pub struct Simulator {
    unsigned: [u8; REPORT_BYTES],
    vcek: EcdsaKeyPair,
    chain: Chain,
    sealing_key: Secret,
}

impl Simulator {
    /// A Genoa that has launched `measurement`. The same arguments give the same sealing key.
    pub fn new(measurement: Measurement, chip_seed: &[u8]) -> Self {
        Self::imitating(Product::Genoa, measurement, chip_seed)
    }

    /// As [`Simulator::new`], for any product.
    pub fn imitating(product: Product, measurement: Measurement, chip_seed: &[u8]) -> Self {
        Self::under(&root_key(product), &ask_name(product), product, measurement, chip_seed)
    }

    pub(crate) fn under(
        root_key: &KeyPair,
        ask_name: &str,
        product: Product,
        measurement: Measurement,
        chip_seed: &[u8],
    ) -> Self {
        let chip = Secret::from_bytes(sha256(chip_seed));
        let chip_id = chip.authenticate(b"chip id").expose().repeat(2);
        let chip_id = &chip_id[..product.chip_id_bytes()];
        let tcb = Floors::default().of(product).tcb;

        let mut unsigned = [0; REPORT_BYTES];
        let mut put =
            |at: usize, bytes: &[u8]| unsigned[at..][..bytes.len()].copy_from_slice(bytes);
        put(offset::VERSION, &[5]);
        put(offset::POLICY, &GUEST_POLICY.to_le_bytes());
        put(offset::SIGNATURE_ALGORITHM, &[1]);
        put(offset::PLATFORM_INFO, &platform_info::ALIAS_CHECK.to_le_bytes());
        put(offset::MEASUREMENT, &measurement.0);
        put(offset::CHIP_ID, chip_id);
        for stage in Stage::ALL {
            put(stage.offset(), &tcb.pack(product));
        }

        let levels = product.components().iter().map(|&(component, _)| {
            let level = tcb.level(component).to_der().expect("a byte can be encoded");
            CustomExtension::from_oid_content(&level_extension(component), level)
        });
        let chip_id = CustomExtension::from_oid_content(&CHIP_ID_EXTENSION, chip_id.to_vec());
        let (vcek, chain) = issue(root_key, ask_name, levels.chain([chip_id]).collect())
            .expect("the simulator's certificates are well formed");
        let vcek =
            EcdsaKeyPair::from_pkcs8(&ECDSA_P384_SHA384_FIXED_SIGNING, vcek.serialized_der())
                .expect("the key was made for this curve");
        let launch = [&measurement.0[..], &GUEST_POLICY.to_le_bytes()].concat();
        Self { unsigned, vcek, chain, sealing_key: chip.authenticate(&launch) }
    }

    /// The report with each of `fields` written at its offset, and then signed.
    pub(crate) fn sign(&self, fields: &[(usize, &[u8])]) -> Evidence {
        let mut report = self.unsigned.to_vec();
        for &(at, bytes) in fields {
            report[at..][..bytes.len()].copy_from_slice(bytes);
        }
        let signature = self.vcek.sign(&SystemRandom::new(), &report[..offset::SIGNATURE_R]);
        let signature = signature.expect("the system has a random generator");
        let scalars = signature.as_ref().chunks(SCALAR_BYTES);
        for (at, scalar) in [offset::SIGNATURE_R, offset::SIGNATURE_S].into_iter().zip(scalars) {
            let field = &mut report[at..][..SCALAR_BYTES];
            field.copy_from_slice(scalar);
            field.reverse();
        }
        Evidence { report, chain: self.chain.clone() }
    }
}

impl Platform for Simulator {
    fn report(&self, report_data: &ReportData) -> Result<Evidence, PlatformError> {
        Ok(self.sign(&[(offset::REPORT_DATA, &report_data.0)]))
    }

    fn sealing_key(&self) -> Result<Secret, PlatformError> {
        Ok(self.sealing_key.clone())
    }
}

/// The product whose simulated root has this SubjectPublicKeyInfo.
pub(crate) fn imitated_product(key_info: &[u8]) -> Option<Product> {
    Product::ALL.into_iter().find(|&it| root_key(it).subject_public_key_info() == key_info)
}

/// Ed25519 where AMD has RSA, since any 32 bytes make such a key.
pub(crate) fn root_key(product: Product) -> KeyPair {
    let seed = sha256(format!("veilrag simulated root for {product}").as_bytes());
    let key = Ed25519KeyPair::from_seed_unchecked(&seed).expect("any seed makes a key");
    let document = key.to_pkcs8v1().expect("a key can be encoded");
    KeyPair::try_from(document.as_ref()).expect("the key was just encoded")
}

/// A new chip's key, and its chain.
fn issue(
    root_key: &KeyPair,
    ask_name: &str,
    extensions: Vec<CustomExtension>,
) -> Result<(KeyPair, Chain), rcgen::Error> {
    let params = |name: &str, serial: u64, is_ca, years: [i32; 2]| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.distinguished_name.push(DnType::OrganizationName, "veilrag simulator");
        [params.not_before, params.not_after] = years.map(|year| date_time_ymd(year, 1, 1));
        (params.serial_number, params.is_ca) = (Some(serial.into()), is_ca);
        params
    };
    let authority = IsCa::Ca(BasicConstraints::Unconstrained);
    let ark = params("ARK", 1, authority, [2020, 2120]);
    let ask = params(ask_name, ASK_SERIAL, authority, [2021, 2119]);
    let mut vcek = params("SEV-VCEK", 3, IsCa::NoCa, [2022, 2118]);
    vcek.custom_extensions = extensions;

    let ask_key = KeyPair::generate_for(&rcgen::PKCS_ED25519)?;
    let vcek_key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384)?;
    let chain = Chain {
        vcek: vcek.signed_by(&vcek_key, &Issuer::from_params(&ask, &ask_key))?.der().to_vec(),
        ask: ask.signed_by(&ask_key, &Issuer::from_params(&ark, root_key))?.der().to_vec(),
        ark: ark.self_signed(root_key)?.der().to_vec(),
    };
    Ok((vcek_key, chain))
}
