//! A receiver on loopback that records what it is sent, and answers as a test tells it to.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use firstfault_notify::{Config, ConfigFile};
use firstfault_proto::client::Connection;
use firstfault_proto::v1;
use serde_json::Value;
use tokio::sync::watch;

use super::until;

#[derive(Debug, Clone)]
pub(crate) struct Post {
    pub(crate) at: Instant,
    pub(crate) id: String,
    pub(crate) body: Value,
}

impl Post {
    /// Such as `opened x`.
    pub(crate) fn gist(&self) -> String {
        let kind = self.body["type"].as_str().unwrap().trim_start_matches("incident.");
        format!("{kind} {}", self.body["data"]["subject"].as_str().unwrap())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Answer {
    Status(u16),
    RetryAfter(u64),
    /// 200, after a while.
    Slow(Duration),
}

pub(crate) const OK: Answer = Answer::Status(200);

type Script = Box<dyn Fn(&Post) -> Answer + Send>;

pub(crate) struct Hook {
    url: String,
    state: Arc<Mutex<(Vec<Post>, Script)>>,
}

impl Hook {
    pub(crate) async fn start(answer: Answer) -> Self {
        let state = Arc::new(Mutex::new((Vec::new(), Box::new(move |_: &Post| answer) as Script)));
        let shared = state.clone();
        let handle = move |headers: HeaderMap, Json(body)| {
            let id = headers.get("webhook-id").map_or("", |id| id.to_str().unwrap()).to_owned();
            let post = Post { at: Instant::now(), id, body };
            let (posts, script) = &mut *shared.lock().unwrap();
            let answer = script(&post);
            posts.push(post);
            async move {
                let mut headers = HeaderMap::new();
                let status = match answer {
                    Answer::Status(status) => status,
                    Answer::RetryAfter(seconds) => {
                        headers.insert("retry-after", seconds.into());
                        429
                    }
                    Answer::Slow(time) => {
                        tokio::time::sleep(time).await;
                        200
                    }
                };
                (StatusCode::from_u16(status).unwrap(), headers)
            }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { url, state }
    }

    /// Its table in a configuration.
    pub(crate) fn table(&self, name: &str, kind: &str) -> String {
        format!("[receivers.{name}]\ntype = '{kind}'\nurl = '{}'\ntimeout = '1m'\n", self.url)
    }

    pub(crate) fn answer(&self, script: impl Fn(&Post) -> Answer + Send + 'static) {
        self.state.lock().unwrap().1 = Box::new(script);
    }

    pub(crate) fn posts(&self) -> Vec<Post> {
        self.state.lock().unwrap().0.clone()
    }

    pub(crate) fn gists(&self) -> Vec<String> {
        self.posts().iter().map(Post::gist).collect()
    }

    /// Every post, once there are at least `count`.
    pub(crate) async fn wait_for(&self, count: usize) -> Vec<Post> {
        until(async || self.posts().len() >= count).await;
        self.posts()
    }
}

pub(crate) fn config(text: &str) -> Arc<Config> {
    Arc::new(Config::load(&ConfigFile::new("test.toml", text)).unwrap())
}

pub(crate) fn fixed(text: &str) -> watch::Receiver<Arc<Config>> {
    watch::channel(config(text)).1
}

/// The deliveries in `state`, the latest first, once there are exactly `count`.
pub(crate) async fn deliveries(
    connection: &Connection,
    state: v1::DeliveryState,
    count: usize,
) -> Vec<v1::Delivery> {
    let list = async || {
        let request = v1::ListDeliveriesRequest { state: state.into(), ..Default::default() };
        connection.operator().list_deliveries(request).await.unwrap().into_inner().deliveries
    };
    until(async || list().await.len() == count).await;
    list().await
}

pub(crate) async fn resolve(connection: &Connection, id: &Value) {
    let request = v1::ResolveIncidentRequest { id: id.as_str().unwrap().to_owned() };
    connection.operator().resolve_incident(request).await.unwrap();
}
