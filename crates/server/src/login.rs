//! The API key, and the tokens that it buys for LightRAG's web client, which reads them as JWTs.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::{Value, json};
use veilrag::parts::crypto::{Label, Secret, sha256};

const LIFE_SECONDS: i64 = 12 * 3600;

pub(crate) struct Keeper {
    digest: Secret,
    /// It is drawn at each start, so that a token gives no way to test guesses at the key.
    signing_key: Secret,
}

impl Keeper {
    pub(crate) fn new(key: &str, seed: &Secret) -> Self {
        Self { digest: digest(key.as_bytes()), signing_key: seed.derive(Label::Login, &[]) }
    }

    pub(crate) fn is_key(&self, offered: &[u8]) -> bool {
        digest(offered) == self.digest
    }

    pub(crate) fn issue(&self, now: i64) -> String {
        let claims = json!({ "sub": "veilrag", "role": "user", "exp": now + LIFE_SECONDS });
        let parts = [json!({ "alg": "HS256", "typ": "JWT" }), claims];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        let tag = BASE64.encode(self.signing_key.authenticate(signed.as_bytes()).expose());
        format!("{signed}.{tag}")
    }

    /// `None` unless `token` is one of ours and in date. If it is, whether it is half spent.
    pub(crate) fn check(&self, token: &str, now: i64) -> Option<bool> {
        let (signed, tag) = token.rsplit_once('.')?;
        let tag = Secret::from_bytes(BASE64.decode(tag).ok()?.try_into().ok()?);
        (self.signing_key.authenticate(signed.as_bytes()) == tag).then_some(())?;
        let claims: Value =
            serde_json::from_slice(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()?;
        let left = claims["exp"].as_i64()? - now;
        (left > 0).then_some(left < LIFE_SECONDS / 2)
    }
}

/// As a `Secret`, it is compared in constant time.
fn digest(key: &[u8]) -> Secret {
    Secret::from_bytes(sha256(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_holds_for_its_own_server_and_its_own_time() {
        let [ours, theirs] = [1, 2].map(|seed| Keeper::new("key", &Secret::from_bytes([seed; 32])));
        let token = ours.issue(0);
        let ages = [0, LIFE_SECONDS - 1, LIFE_SECONDS];
        assert_eq!(ages.map(|age| ours.check(&token, age)), [Some(false), Some(true), None]);
        assert_eq!(theirs.check(&token, 0), None);
        for at in 0..token.len() {
            let other = if &token[at..=at] == "A" { "B" } else { "A" };
            assert_eq!(ours.check(&[&token[..at], other, &token[at + 1..]].concat(), 0), None);
        }
    }
}
