//! A running `serve`.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Stdio};

use serde_json::{Value, json};

use crate::support::{BINARY, Site};

pub const KEY: &str = "open-sesame";

pub struct Server {
    child: Child,
    pub address: String,
    _log: BufReader<ChildStderr>,
}

impl Server {
    pub fn start(site: &Site, arguments: &[&str]) -> Self {
        let mut command = site.command(BINARY);
        command.args(["serve", "--listen", "127.0.0.1:0"]).args(arguments);
        let mut child = command.env("VEILRAG_API_KEY", KEY).stderr(Stdio::piped()).spawn().unwrap();
        let (mut log, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("Listening on http://").expect(&line).to_owned();
        Self { child, address, _log: log }
    }

    pub fn raw(
        &self,
        method: &str,
        route: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, String) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{route}", self.address));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let reply = ureq::Agent::from(config.build()).run(request.body(body).unwrap()).unwrap();
        assert!(!reply.headers().contains_key("access-control-allow-origin"));
        (reply.status().as_u16(), reply.into_body().read_to_string().unwrap())
    }

    pub fn send(&self, method: &str, route: &str, body: &Value) -> (u16, String) {
        let body = if method == "GET" { String::new() } else { body.to_string() };
        self.raw(method, route, &[("x-api-key", KEY)], &body)
    }

    #[track_caller]
    pub fn ok(&self, method: &str, route: &str, body: &Value) -> Value {
        let (status, reply) = self.send(method, route, body);
        assert_eq!(status, 200, "{reply}");
        serde_json::from_str(&reply).unwrap()
    }

    pub fn get(&self, route: &str) -> Value {
        self.ok("GET", route, &Value::Null)
    }

    pub fn settle(&self) {
        while self.get("/documents/pipeline_status")["busy"] == true {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    pub fn insert(&self, source: &str, text: &str) -> Value {
        let reply =
            self.ok("POST", "/documents/text", &json!({ "text": text, "file_source": source }));
        self.settle();
        self.get(&format!("/documents/track_status/{}", reply["track_id"].as_str().unwrap()))
    }

    pub fn upload(&self, name: &str, contents: &str) -> u16 {
        let form = format!(
            "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n{contents}\r\n--b--\r\n"
        );
        let headers = [("x-api-key", KEY), ("content-type", "multipart/form-data; boundary=b")];
        self.raw("POST", "/documents/upload", &headers, &form).0
    }

    pub fn stop(mut self) {
        std::process::Command::new("kill").arg(self.child.id().to_string()).status().unwrap();
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
