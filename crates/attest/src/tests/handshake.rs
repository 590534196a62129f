//! Both ends of attested TLS, joined in memory, and servers that stand between them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, HandshakeKind, NamedGroup, ProtocolVersion, RootCertStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio_rustls::{LazyConfigAcceptor, TlsConnector};
use veilrag_crypto::{SchemeId, Secret};

use super::{IMAGE, UPGRADE, policy, simulator, year};
use crate::attestation::report_data;
use crate::tls::{TlsKey, provider, wire};
use crate::{
    AcceptError, Acceptor, Attestation, BadClaims, Claims, ConnectError, Evidence, HexBytes, Model,
    Nonce, Platform, PlatformError, Policy, Product, Refusal, ReportData, Verifier, Violation,
};

const BRIEF: Duration = Duration::from_millis(50);

fn model(role: &str, hash: u8) -> Model {
    Model { role: role.to_owned(), name: "MiniLM".to_owned(), hash: HexBytes([hash; 32]) }
}

fn claims(models: &[Model]) -> Claims {
    Claims::new(SchemeId::new(&[]), models.to_vec()).unwrap()
}

fn acceptor() -> Acceptor {
    Acceptor::new(Arc::new(simulator()), claims(&[model("reranker", 2), model("embedder", 1)]))
}

fn verifier() -> Verifier {
    Verifier::new(policy(), claims(&[model("embedder", 1)]))
}

/// Why `verifier` refuses a server that `serve` runs, which must not get to the handshake's end.
async fn refusal<T, E>(
    verifier: &Verifier,
    serve: impl AsyncFnOnce(DuplexStream) -> Result<T, E>,
) -> Refusal {
    let (near, far) = duplex(1 << 16);
    match tokio::join!(verifier.connect(near, year(2030)), serve(far)) {
        (Err(ConnectError::Refused(refusal)), Err(_)) => refusal,
        (client, server) => {
            panic!("{:?}, and the server finished: {}", client.err(), server.is_ok())
        }
    }
}

/// Why a server is refused that signs with `key` and shows what `forge` makes for the nonce.
async fn impostor(
    key: &TlsKey,
    forge: impl AsyncFnOnce(Nonce) -> CertificateDer<'static>,
) -> Refusal {
    let serve = async |stream| {
        let start = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream).await?;
        let nonce = wire::nonce(start.client_hello().alpn().unwrap()).unwrap().unwrap();
        start.into_stream(key.server_config(forge(nonce).await)).await
    };
    refusal(&verifier(), serve).await
}

/// What a real service with `key` would answer.
fn genuine(key: &TlsKey, nonce: &Nonce, claims: Claims) -> Attestation {
    let evidence = simulator().report(&report_data(&key.public(), nonce, &claims)).unwrap();
    Attestation { evidence, claims, tls_key: key.public() }
}

#[tokio::test]
async fn an_accepted_service_gets_the_secret_over_a_full_handshake_each_time() {
    let (acceptor, verifier, mut seen) = (acceptor(), verifier(), Vec::new());
    for _ in 0..2 {
        let (near, far) = duplex(1 << 16);
        let (client, server) =
            tokio::join!(verifier.connect(near, year(2030)), acceptor.accept(far));
        let (mut client, mut server) = (client.unwrap(), server.unwrap());
        assert!(server.is_attested && client.is_simulated());
        assert_eq!((client.measurement(), client.product()), (IMAGE, Product::Genoa));
        assert_eq!(client.claims().models(), [model("embedder", 1), model("reranker", 2)]);

        let session = server.stream.get_ref().1;
        assert_eq!(session.handshake_kind(), Some(HandshakeKind::Full));
        assert_eq!(session.protocol_version(), Some(ProtocolVersion::TLSv1_3));
        assert_eq!(session.alpn_protocol(), Some(wire::HTTP));
        let exchange = session.negotiated_key_exchange_group().unwrap().name();
        assert_eq!(exchange, NamedGroup::X25519MLKEM768);

        client.write_u64(42).await.unwrap();
        server.stream.write_u64(7).await.unwrap();
        assert_eq!(server.stream.read_u64().await.unwrap(), 42);
        assert_eq!(client.read_u64().await.unwrap(), 7);
        seen.push(client.report().report_data);
    }
    assert_ne!(seen[0], seen[1]);
}

#[tokio::test]
async fn a_refusal_reaches_the_caller_as_itself() {
    let acceptor = acceptor();
    let under = async |policy, expected| {
        refusal(&Verifier::new(policy, expected), async |far| acceptor.accept(far).await).await
    };
    let only = |violation| Refusal::Policy(vec![violation]);
    let model_of = |role: &str, found: Option<u8>| {
        let (found, expected) = (found.map(|it| HexBytes([it; 32])), HexBytes([9; 32]));
        only(Violation::Model { role: role.to_owned(), found, expected })
    };

    assert_eq!(under(Policy::default(), claims(&[])).await, Refusal::Simulated);
    let other_image = Policy { measurements: vec![UPGRADE], ..policy() };
    assert_eq!(under(other_image, claims(&[])).await, only(Violation::Measurement(IMAGE)));
    let other = Claims::new(SchemeId::new(&[("z", 1)]), vec![]).unwrap();
    let scheme = Violation::Scheme { found: *claims(&[]).scheme(), expected: *other.scheme() };
    assert_eq!(under(policy(), other).await, only(scheme));
    assert_eq!(
        under(policy(), claims(&[model("embedder", 9)])).await,
        model_of("embedder", Some(1))
    );
    assert_eq!(under(policy(), claims(&[model("ner", 9)])).await, model_of("ner", None));
    let pinning =
        Policy { models: [("reranker".to_owned(), HexBytes([9; 32]))].into(), ..policy() };
    assert_eq!(under(pinning, claims(&[])).await, model_of("reranker", Some(2)));
}

#[tokio::test]
async fn a_replayed_report_or_a_changed_claim_is_refused_even_from_the_keys_holder() {
    let (key, expected) = (TlsKey::generate(), claims(&[model("embedder", 1)]));
    let recorded = genuine(&key, &Nonce::random(), expected.clone());
    let replay = impostor(&key, async |_| key.certificate(Some(&recorded))).await;
    assert!(matches!(replay, Refusal::ReportData { .. }), "{replay}");

    let lie = async |nonce| {
        let truth = genuine(&key, &nonce, claims(&[model("embedder", 6)]));
        key.certificate(Some(&Attestation { claims: expected, ..truth }))
    };
    assert!(matches!(impostor(&key, lie).await, Refusal::ReportData { .. }));
}

#[tokio::test]
async fn a_relay_cannot_use_a_fresh_report_in_any_way() {
    let (service, relay) = (TlsKey::generate(), TlsKey::generate());
    let fresh = |nonce| genuine(&service, &nonce, claims(&[model("embedder", 1)]));

    let whole_certificate = async |nonce| service.certificate(Some(&fresh(nonce)));
    assert_eq!(impostor(&relay, whole_certificate).await, Refusal::Relayed);
    let in_own_certificate = async |nonce| relay.certificate(Some(&fresh(nonce)));
    assert_eq!(impostor(&relay, in_own_certificate).await, Refusal::Relayed);
    let naming_own_key = async |nonce| {
        relay.certificate(Some(&Attestation { tls_key: relay.public(), ..fresh(nonce) }))
    };
    assert!(matches!(impostor(&relay, naming_own_key).await, Refusal::ReportData { .. }));
    assert_eq!(impostor(&relay, async |_| relay.certificate(None)).await, Refusal::NoEvidence);
}

#[tokio::test]
async fn a_peer_cannot_send_more_than_the_limits() {
    let many = Vec::from_iter((0..17).map(|at| model(&format!("{at:\"<256}"), 1)));
    let key = TlsKey::generate();
    let mut largest = genuine(&key, &Nonce::random(), claims(&many[..16]));
    let chain = &mut largest.evidence.chain;
    [&mut chain.vcek, &mut chain.ask, &mut chain.ark].into_iter().for_each(|it| it.resize(4096, 0));
    assert_eq!(wire::attestation(&key.certificate(Some(&largest))).as_ref(), Ok(&largest));
    largest.evidence.report.resize(10_000, 0);
    let oversized = impostor(&key, async |_| key.certificate(Some(&largest))).await;
    assert!(matches!(oversized, Refusal::MalformedEvidence(_)), "{oversized}");

    let twice = vec![model("embedder", 1), model("ner", 1), model("embedder", 2)];
    for models in [many, twice, vec![model(&"x".repeat(257), 1)], vec![model("\x1b[2J", 1)]] {
        let json = serde_json::json!({ "scheme": claims(&[]).scheme(), "models": models });
        assert!(serde_json::from_value::<Claims>(json).is_err());
        assert_eq!(Claims::new(SchemeId::new(&[]), models), Err(BadClaims));
    }
}

#[tokio::test]
async fn a_client_with_no_nonce_is_served_and_known() {
    let acceptor = acceptor();
    let greet = async |protocols: &[&[u8]]| {
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(RootCertStore::empty())
            .with_no_client_auth();
        config.dangerous().set_certificate_verifier(Arc::new(trusting::Anyone));
        config.alpn_protocols = protocols.iter().map(|it| it.to_vec()).collect();
        let (near, far) = duplex(1 << 16);
        let client = TlsConnector::from(Arc::new(config)).connect("a".try_into().unwrap(), near);
        tokio::join!(client, acceptor.accept(far)).1.map(|accepted| accepted.is_attested)
    };
    assert!(!greet(&[]).await.unwrap());
    assert!(!greet(&[b"h2", wire::HTTP]).await.unwrap());
    let malformed = greet(&[b"veilrag-attest/1/abc", wire::HTTP]).await;
    assert!(matches!(malformed, Err(AcceptError::Nonce(_))));
}

#[tokio::test]
async fn evidence_fetched_as_json_answers_only_its_nonce() {
    let nonce = Nonce::random();
    let json = serde_json::to_string(&acceptor().evidence(&nonce).await.unwrap()).unwrap();
    let check =
        |nonce| verifier().verify(&serde_json::from_str(&json).unwrap(), &nonce, year(2030));
    assert_eq!(check(nonce).unwrap().measurement, IMAGE);
    assert!(matches!(check(Nonce::random()), Err(Refusal::ReportData { .. })));
}

#[test]
fn report_data_is_sha_512_over_length_prefixed_parts() {
    // Computed with Python's hashlib.
    let data = report_data(b"key", &HexBytes([4; 32]), &claims(&[model("embedder", 1)]));
    assert_eq!(
        data.to_string(),
        "f3836e51d38b970bf4da291ca94393cd938a19f7a86f10aa4d7fdb59f98f77ed\
         524929057250e2f21f64a5a24580172769b1877bd14d6681e3057556eddfa89e"
    );
}

#[tokio::test]
async fn a_silent_peer_times_out() {
    let ((near, _held), (_also_held, far)) = (duplex(1 << 16), duplex(1 << 16));
    let client = verifier().with_timeout(BRIEF).connect(near, year(2030)).await;
    assert!(matches!(client, Err(ConnectError::TimedOut(BRIEF))));
    let server = acceptor().with_timeout(BRIEF).accept(far).await;
    assert!(matches!(server, Err(AcceptError::TimedOut(BRIEF))));
}

#[tokio::test]
async fn stuck_firmware_holds_one_thread_and_no_more() {
    /// Answers nothing until the channel's other end is dropped.
    struct Stuck(Mutex<mpsc::Receiver<()>>, AtomicUsize);
    impl Platform for Stuck {
        fn report(&self, data: &ReportData) -> Result<Evidence, PlatformError> {
            self.1.fetch_add(1, Ordering::SeqCst);
            _ = self.0.lock().unwrap().recv();
            simulator().report(data)
        }
        fn sealing_key(&self) -> Result<Secret, PlatformError> {
            simulator().sealing_key()
        }
    }
    let (release, gate) = mpsc::channel();
    let firmware = Arc::new(Stuck(Mutex::new(gate), AtomicUsize::new(0)));
    let acceptor = Acceptor::new(firmware.clone(), claims(&[]));
    let impatient = acceptor.clone().with_timeout(BRIEF);
    for _ in 0..3 {
        assert!(matches!(impatient.evidence(&Nonce::random()).await, Err(PlatformError::Busy)));
    }
    drop(release);
    acceptor.evidence(&Nonce::random()).await.unwrap();
    assert_eq!(firmware.1.load(Ordering::SeqCst), 2);
}

/// As `curl --insecure`.
mod trusting {
    use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
    use rustls::crypto::verify_tls13_signature;
    use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
    use rustls::{DigitallySignedStruct, Error, SignatureScheme};

    #[derive(Debug)]
    pub struct Anyone;

    impl ServerCertVerifier for Anyone {
        fn verify_server_cert(
            &self,
            _: &CertificateDer<'_>,
            _: &[CertificateDer<'_>],
            _: &ServerName<'_>,
            _: &[u8],
            _: UnixTime,
        ) -> Result<ServerCertVerified, Error> {
            Ok(ServerCertVerified::assertion())
        }

        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            panic!("the server chose TLS 1.2")
        }

        fn verify_tls13_signature(
            &self,
            transcript: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = super::provider().signature_verification_algorithms;
            verify_tls13_signature(transcript, certificate, signature, &algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ECDSA_NISTP256_SHA256]
        }
    }
}
