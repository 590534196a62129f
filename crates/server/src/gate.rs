//! Who may ask: the Host header, the key, and the few routes that need none.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Form, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tower_http::services::ServeDir;
use utoipa::ToSchema;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, SecurityRequirement, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use veilrag::parts::crypto::{Entropy, SystemEntropy};
use veilrag::{Timestamp, Zeroizing};

use crate::body::bounded;
use crate::login::Keeper;
use crate::{Keys, Problem, api};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LOGIN_BYTES: usize = 4 << 10;
const LOGIN_TIME: Duration = Duration::from_secs(10);
/// All that a guest may call, beside Ollama's routes. The others list or change the whole vault.
const GUEST_ROUTES: [&str; 5] =
    ["/query", "/query/stream", "/query/data", "/lightrag/query", "/auth/verify"];

/// What stands before the API.
pub struct Gate {
    /// What clients must show.
    pub key: Zeroizing<String>,
    /// Further keys, which may only ask.
    pub guests: Keys,
    /// The names that the server goes by, beside `localhost` and any IP address. Refusing others
    /// keeps a web page from reaching it under a name of the page's own.
    pub hosts: Vec<String>,
    /// Static files for `/webui`, such as LightRAG's web client.
    pub webui: Option<PathBuf>,
}

struct Guard {
    keeper: Keeper,
    guests: Keys,
    hosts: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
struct Login {
    /// The API key. The user's name is not read.
    password: String,
}

impl Gate {
    /// `api` behind the key, with health, login and the OpenAPI document.
    pub fn around(self, api: Router) -> Router {
        let keeper = Keeper::new(&self.key, &SystemEntropy.secret());
        let guard = Arc::new(Guard { keeper, guests: self.guests, hosts: self.hosts });
        let open = OpenApiRouter::new().routes(routes!(health)).routes(routes!(auth_status));
        let (open, mut document) =
            open.routes(routes!(login)).with_state(guard.clone()).split_for_parts();
        let (verify, more) = OpenApiRouter::new().routes(routes!(verify)).split_for_parts();
        document.merge(more.merge_from(api::document()));
        document.info = utoipa::openapi::Info::new("veilrag", VERSION);
        let scheme = SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new("X-API-Key")));
        document.components.get_or_insert_default().add_security_scheme("key", scheme);
        document.security = Some(vec![SecurityRequirement::new("key", [""; 0])]);

        let mut open = open.route("/openapi.json", get(async move || Json(document)));
        if let Some(folder) = self.webui {
            open = open.nest_service("/webui", ServeDir::new(folder));
            open = open.route("/", get(async || Redirect::temporary("/webui/")));
        }
        let keyed = api.merge(verify).layer(from_fn_with_state(guard.clone(), require_key));
        open.fallback_service(keyed).layer(from_fn_with_state(guard, require_host))
    }
}

impl Guard {
    /// Whether the request's token is due for renewal, if it may pass.
    fn admit(&self, headers: &HeaderMap) -> Result<bool, Problem> {
        if headers.get("x-api-key").is_some_and(|key| self.keeper.is_key(key.as_bytes())) {
            return Ok(false);
        }
        let Some(authorization) = headers.get(header::AUTHORIZATION) else {
            let detail = "API Key required, or Invalid API Key; send the server's in X-API-Key";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        };
        let check = |token: &str| {
            let is_key = self.keeper.is_key(token.as_bytes()).then_some(false);
            is_key.or_else(|| self.keeper.check(token, Timestamp::now().as_second()))
        };
        bearer(authorization).and_then(check).ok_or_else(|| {
            Problem::new(StatusCode::UNAUTHORIZED, "the token is wrong or too old; log in again")
        })
    }

    /// Lets a request with a guest's key go on as that guest's, or else gives the owner's `refusal`.
    fn admit_guest(&self, request: &mut Request, refusal: Problem) -> Result<(), Problem> {
        let (headers, path) = (request.headers(), request.uri().path());
        let token = headers.get(header::AUTHORIZATION).and_then(bearer).map(str::as_bytes);
        let mut keys = headers.get("x-api-key").map(HeaderValue::as_bytes).into_iter().chain(token);
        let guest = keys.find_map(|key| self.guests.admit(key)).ok_or(refusal)?;
        if !GUEST_ROUTES.contains(&path) && !path.starts_with("/api/") {
            let detail = "this key may only ask questions; use the server's own for anything else";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        request.extensions_mut().insert(guest);
        Ok(())
    }
}

fn bearer(authorization: &HeaderValue) -> Option<&str> {
    let (scheme, token) = authorization.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

async fn require_key(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let admitted = guard.admit(request.headers());
    let is_due =
        admitted.or_else(|refusal| guard.admit_guest(&mut request, refusal).map(|()| false))?;
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if is_due && let Ok(token) = guard.keeper.issue(Timestamp::now().as_second()).parse() {
        response.headers_mut().insert("x-new-token", token);
    }
    Ok(response)
}

async fn require_host(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST);
    let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_ours = |host: &str| {
        let names = guard.hosts.iter().map(String::as_str).chain(["localhost"]);
        names.into_iter().any(|name| name.eq_ignore_ascii_case(host))
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    if host.is_some_and(|host| is_ours(host.host())) {
        return next.run(request).await;
    }
    let detail = "this server does not go by that name; start it with --host NAME";
    Problem::new(StatusCode::MISDIRECTED_REQUEST, detail).into_response()
}

/// Says that the server is up, and nothing of the vault.
#[utoipa::path(get, path = "/health", security(()), responses((status = 200, body = Object)))]
async fn health() -> Json<Value> {
    let mut health = auth_status().await;
    (health["status"], health["configuration"]) = (json!("healthy"), json!({}));
    health
}

/// Says that a login is needed.
#[utoipa::path(get, path = "/auth-status", security(()), responses((status = 200, body = Object)))]
async fn auth_status() -> Json<Value> {
    Json(json!({
        "auth_configured": true,
        "auth_mode": "enabled",
        "core_version": VERSION,
        "api_version": VERSION,
        "webui_title": "veilrag",
    }))
}

/// Gives a token for the API key, as the password.
#[utoipa::path(post, path = "/login", security(()), responses((status = 200, body = Object)),
    request_body(content = Login, content_type = "application/x-www-form-urlencoded"))]
async fn login(State(guard): State<Arc<Guard>>, request: Request) -> Result<Json<Value>, Problem> {
    let (head, body) = request.into_parts();
    let reading = bounded(Request::from_parts(head.clone(), body), LOGIN_BYTES);
    let late = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the form did not arrive; try again");
    let bytes = tokio::time::timeout(LOGIN_TIME, reading).await.map_err(late)??;
    let password = password_in(Request::from_parts(head, bytes.into())).await;
    let password = password.ok_or_else(|| Problem::invalid("send a form with a password"))?;
    if !guard.keeper.is_key(password.trim().as_bytes()) {
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "the password must be the API key"));
    }
    let mut reply = auth_status().await;
    reply["access_token"] = guard.keeper.issue(Timestamp::now().as_second()).into();
    reply["token_type"] = "bearer".into();
    Ok(reply)
}

/// Says that the key or the token is good.
#[utoipa::path(get, path = "/auth/verify", responses((status = 200, body = Object)))]
async fn verify() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

/// A form comes in either of two encodings.
async fn password_in(request: Request) -> Option<String> {
    if !request.headers().get(header::CONTENT_TYPE)?.as_bytes().starts_with(b"multipart/") {
        return Some(Form::<Login>::from_request(request, &()).await.ok()?.0.password);
    }
    let mut form = axum::extract::Multipart::from_request(request, &()).await.ok()?;
    loop {
        let field = form.next_field().await.ok()??;
        if field.name() == Some("password") {
            return field.text().await.ok();
        }
    }
}
