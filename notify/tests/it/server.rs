//! A local stand-in for a service: it records requests, and fails when told to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use firstfault_notify::{Attempt, Notification, Receiver};
use serde_json::Value;

use crate::services::Service;
use crate::{load, now};

/// Stands for the token that most services have in their URL.
pub(crate) const TOKEN: &str = "t0ken-in-the-url";

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Request {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub(crate) enum Fault {
    Answer(u16, String),
    Header(u16, &'static str, &'static str),
    Hang,
}

#[derive(Default)]
struct Log {
    requests: Vec<Request>,
    faults: VecDeque<Fault>,
}

pub(crate) struct Server {
    pub(crate) url: String,
    service: Service,
    log: Arc<Mutex<Log>>,
}

impl Server {
    pub(crate) async fn start(service: Service) -> Self {
        let log = Arc::new(Mutex::new(Log::default()));
        let shared = Arc::clone(&log);
        let handle = move |uri, headers, body| {
            let request = Request { uri, headers, body };
            let mut log = shared.lock().unwrap();
            log.requests.push(request.clone());
            let fault = log.faults.pop_front();
            async move {
                let mut headers = HeaderMap::new();
                let (status, body) = match fault {
                    None => (service.answer)(&request),
                    Some(Fault::Answer(status, body)) => (status, body),
                    Some(Fault::Header(status, name, value)) => {
                        headers.insert(name, value.parse().unwrap());
                        (status, String::new())
                    }
                    Some(Fault::Hang) => std::future::pending().await,
                };
                (StatusCode::from_u16(status).unwrap(), headers, body)
            }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { url, service, log }
    }

    /// A receiver that points here, with `keys` as the rest of its table.
    pub(crate) fn receiver_with(&self, keys: &str) -> Receiver {
        let (kind, url) = (self.service.kind, &self.url);
        let table = format!("[receivers.it]\ntype = '{kind}'\nurl = '{url}/{TOKEN}'\n{keys}");
        load(&table).receivers()[0].clone()
    }

    pub(crate) fn receiver(&self) -> Receiver {
        self.receiver_with(self.service.keys)
    }

    pub(crate) async fn deliver(&self, notification: &Notification) -> Attempt {
        self.receiver().deliver(notification, now()).await
    }

    pub(crate) fn fail_once(&self, fault: Fault) {
        self.log.lock().unwrap().faults.push_back(fault);
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().requests.clone()
    }

    pub(crate) fn last(&self) -> Request {
        self.requests().pop().unwrap()
    }
}
