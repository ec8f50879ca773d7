use std::collections::BTreeMap;
use std::fs;

use firstfault_collector::credentials::{Authority, Clusters, Grant, Role};
use firstfault_collector::{Collector, Options};
use firstfault_proto::client::{Connection, Credentials, Error, Target};
use firstfault_proto::v1;
use jiff::Timestamp;
use prost::Message;
use tempfile::TempDir;
use tonic::Code;

use crate::support::*;

struct Guarded {
    collector: Collector,
    authority: Authority,
    dir: TempDir,
}

fn grant(name: &str, role: Role, cluster: &str) -> Grant {
    let clusters = Clusters::from(vec![cluster.to_owned()]);
    Grant { name: name.into(), role, clusters, node: None, expires: None }
}

impl Guarded {
    async fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let authority = Authority::in_data_dir(dir.path());
        authority.init(&[]).unwrap();
        let options = Options { secure_loopback: true, ..options(dir.path()) };
        Self { collector: Collector::start(options).await.unwrap(), authority, dir }
    }

    fn pinned(&self) -> Credentials {
        Credentials { ca_fingerprint: self.authority.fingerprint().ok(), ..Credentials::default() }
    }

    async fn dial(&self, credentials: Credentials) -> Result<Connection, Error> {
        Target::new(self.collector.grpc_url(), credentials)?.connect().await
    }

    async fn with_token(&self, grant: Grant) -> Connection {
        let token = Some(self.authority.add_token(grant).unwrap());
        self.dial(Credentials { token, ..self.pinned() }).await.unwrap()
    }
}

/// Calls every method about the cluster `a`, and returns how each ended.
async fn call_all(connection: &Connection, incident: &str) -> BTreeMap<String, Code> {
    let (id, cluster) = (|| incident.to_owned(), || "a".to_owned());
    let filter = || Some(v1::IncidentFilter { cluster: cluster(), ..Default::default() });
    let (mut query, mut operator, mut codes) =
        (connection.query(), connection.operator(), BTreeMap::new());
    let mut note = |name: &str, refusal: Option<tonic::Status>| {
        codes.insert(name.to_owned(), refusal.map_or(Code::Ok, |status| status.code()));
    };
    macro_rules! call {
        ($client:ident.$method:ident, $request:ident { $($field:ident: $value:expr),* }) => {
            #[allow(clippy::needless_update)]
            let request = v1::$request { $($field: $value,)* ..Default::default() };
            note(stringify!($request).trim_end_matches("Request"), $client.$method(request).await.err());
        };
    }
    note("Ingest", Agent::connect(connection, hello("a", "node-1")).await.err());
    call!(query.list_incidents, ListIncidentsRequest { filter: filter() });
    call!(query.get_incident, GetIncidentRequest { id: id() });
    call!(query.watch_incidents, WatchIncidentsRequest { filter: filter() });
    call!(query.list_incident_groups, ListIncidentGroupsRequest { filter: filter() });
    call!(query.list_nodes, ListNodesRequest { cluster: cluster() });
    call!(operator.list_silences, ListSilencesRequest {});
    call!(operator.list_deliveries, ListDeliveriesRequest {});
    call!(operator.get_rules, GetRulesRequest {});
    call!(operator.acknowledge_incident, AcknowledgeIncidentRequest { id: id() });
    call!(operator.resolve_incident, ResolveIncidentRequest { id: id() });
    call!(operator.create_silence, CreateSilenceRequest { cluster: cluster() });
    call!(operator.delete_silence, DeleteSilenceRequest { id: id() });
    call!(operator.forget_node, ForgetNodeRequest { cluster: cluster(), node: "node-1".into() });
    call!(operator.resend_delivery, ResendDeliveryRequest { id: id() });
    call!(operator.set_rules, SetRulesRequest {});
    codes
}

fn ending_with(code: Code, codes: &BTreeMap<String, Code>) -> String {
    let names = codes.iter().filter(|(_, found)| **found == code).map(|(name, _)| &**name);
    names.collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn every_method_refuses_all_but_the_right_credential() {
    let guarded = Guarded::start().await;
    let agent = guarded.with_token(grant("agent-a", Role::Agent, "a")).await;
    let reader = guarded.with_token(grant("reader-a", Role::Reader, "a")).await;
    tell(&agent, "a", "node-1", vec![fault("x", 1)]).await;
    let id = &incidents_when(&reader, |all| !all.is_empty()).await[0].id;

    let files = prost_types::FileDescriptorSet::decode(firstfault_proto::DESCRIPTORS).unwrap().file;
    let methods = files.iter().flat_map(|file| &file.service).flat_map(|service| &service.method);
    let unauthenticated = methods.map(|it| (it.name().to_owned(), Code::Unauthenticated)).collect();
    let expired = Grant { expires: Some(Timestamp::now()), ..grant("old", Role::Operator, "*") };
    for token in
        [None, Some("ff_wrong".into()), Some(guarded.authority.add_token(expired).unwrap())]
    {
        let connection = guarded.dial(Credentials { token, ..guarded.pinned() }).await.unwrap();
        assert_eq!(call_all(&connection, id).await, unauthenticated);
    }

    let codes = call_all(&agent, id).await;
    assert_eq!(ending_with(Code::Ok, &codes), "Ingest");
    assert_eq!(ending_with(Code::PermissionDenied, &codes).split(' ').count(), codes.len() - 1);
    assert_eq!(
        ending_with(Code::PermissionDenied, &call_all(&reader, id).await),
        "AcknowledgeIncident CreateSilence DeleteSilence ForgetNode Ingest ResendDelivery ResolveIncident SetRules"
    );

    let stranger = guarded.with_token(grant("agent-b", Role::Agent, "b")).await;
    assert_eq!(ending_with(Code::Ok, &call_all(&stranger, id).await), "");
    let stranger = guarded.with_token(grant("operator-b", Role::Operator, "b")).await;
    let codes = call_all(&stranger, id).await;
    assert_eq!(ending_with(Code::Ok, &codes), "GetRules ListDeliveries ListSilences");
    assert_eq!(ending_with(Code::InvalidArgument, &codes), "");
    assert!(incidents(&stranger).await.is_empty() && nodes(&stranger).await.is_empty());

    let operator = guarded.with_token(grant("ada", Role::Operator, "a")).await;
    assert_eq!(
        ending_with(Code::PermissionDenied, &call_all(&operator, id).await),
        "Ingest SetRules"
    );
    assert_eq!(incidents(&reader).await[0].acknowledged.as_ref().unwrap().by, "ada");
}

#[tokio::test]
async fn an_operator_of_one_cluster_cannot_silence_or_unsilence_another() {
    let guarded = Guarded::start().await;
    let all = guarded.with_token(grant("all", Role::Operator, "*")).await;
    let one = guarded.with_token(grant("one", Role::Operator, "b")).await;
    let silence = async |connection: &Connection, cluster: &str| {
        let duration = Some(prost_types::Duration { seconds: 600, nanos: 0 });
        let (cluster, reason) = (cluster.into(), "why".into());
        let request = v1::CreateSilenceRequest { cluster, reason, duration, ..Default::default() };
        connection
            .operator()
            .create_silence(request)
            .await
            .map(|it| it.into_inner().silence.unwrap().id)
    };
    for cluster in ["", "*", "b*", "a"] {
        assert_eq!(silence(&one, cluster).await.unwrap_err().code(), Code::PermissionDenied);
        let id = silence(&all, cluster).await.unwrap();
        one.operator().delete_silence(v1::DeleteSilenceRequest { id }).await.unwrap_err();
    }
    let id = silence(&one, "b").await.unwrap();
    one.operator().delete_silence(v1::DeleteSilenceRequest { id }).await.unwrap();
}

#[tokio::test]
async fn a_certificate_speaks_for_one_node_until_it_is_revoked() {
    let guarded = Guarded::start().await;
    let (path, node) = (guarded.dir.path().join("node.pem"), Some("node-1".into()));
    let pem = guarded.authority.add_certificate(Grant { node, ..grant("own", Role::Agent, "a") });
    fs::write(&path, pem.unwrap()).unwrap();
    let credentials = Credentials {
        ca_file: Some(guarded.authority.ca_file()),
        cert_file: Some(path),
        token_file: Some(guarded.authority.token_file(Role::Agent)),
        ..Credentials::default()
    };
    let connection = guarded.dial(credentials).await.unwrap();
    let refusal = Agent::connect(&connection, hello("a", "node-2")).await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied);

    let mut agent = Agent::connect(&connection, hello("a", "node-1")).await.unwrap();
    agent.send(1, Vec::new()).await.unwrap();
    let reader = guarded.with_token(grant("watcher", Role::Reader, "a")).await;
    let mut watch = reader
        .query()
        .watch_incidents(v1::WatchIncidentsRequest::default())
        .await
        .unwrap()
        .into_inner();
    watch.message().await.unwrap();

    guarded.authority.revoke("own").unwrap();
    guarded.authority.revoke("watcher").unwrap();
    assert_eq!(soon(watch.message()).await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(agent.send(2, Vec::new()).await.unwrap_err().code(), Code::Unauthenticated);
}

#[tokio::test]
async fn a_client_knows_its_collector_and_says_why_not() {
    let (guarded, other) = (Guarded::start().await, Guarded::start().await);
    let wrong_file =
        Credentials { ca_file: Some(other.authority.ca_file()), ..Credentials::default() };
    for credentials in [other.pinned(), wrong_file, Credentials::default()] {
        let error = guarded.dial(credentials).await.unwrap_err().to_string();
        assert!(error.contains("--ca-fingerprint"), "{error}");
    }

    let plain = Target::new(
        &format!("http://{}", guarded.collector.grpc_address()),
        Credentials::default(),
    );
    let error = match plain.unwrap().connect().await {
        Ok(connection) => {
            connection.error(Agent::connect(&connection, hello("a", "n")).await.unwrap_err())
        }
        Err(error) => error,
    };
    assert!(error.to_string().contains("use https://"), "{error}");

    // Showing the pinned CA, which is public, must not be enough.
    let server = |guarded: &Guarded| guarded.authority.dir().join("server.pem");
    let borrowed =
        [server(&other), guarded.authority.ca_file()].map(|it| fs::read_to_string(it).unwrap());
    fs::write(server(&guarded), borrowed.concat()).unwrap();
    guarded.dial(guarded.pinned()).await.unwrap_err();
    guarded.dial(other.pinned()).await.unwrap();
}

#[tokio::test]
async fn only_an_agent_overlooks_dates_and_no_one_overlooks_names() {
    let guarded = Guarded::start().await;
    let read = |name| fs::read_to_string(guarded.authority.dir().join(name)).unwrap();
    let mut authority = rcgen::CertificateParams::default();
    authority.distinguished_name.push(rcgen::DnType::CommonName, "firstfault CA");
    let issuer = rcgen::Issuer::new(authority, rcgen::KeyPair::from_pem(&read("ca.key")).unwrap());
    let target = Target::new(guarded.collector.grpc_url(), guarded.pinned()).unwrap();

    for (host, year) in [("127.0.0.1", 2001), ("127.0.0.1", 2999), ("other.test", 2001)] {
        let mut params = rcgen::CertificateParams::new([host.to_owned()]).unwrap();
        (params.not_before, params.not_after) =
            (rcgen::date_time_ymd(year, 1, 1), rcgen::date_time_ymd(year, 2, 1));
        let key = rcgen::KeyPair::generate().unwrap();
        let pem =
            params.signed_by(&key, &issuer).unwrap().pem() + &read("ca.pem") + &key.serialize_pem();
        fs::write(guarded.authority.dir().join("server.pem"), pem).unwrap();

        let error = target.connect().await.unwrap_err().to_string();
        assert!(error.contains("clock"), "{error}");
        let doubting = target.clone().doubting_clock().connect().await;
        assert_eq!(doubting.is_ok(), host == "127.0.0.1");
    }
    guarded.authority.init(&[]).unwrap();
    target.connect().await.unwrap();
}

#[tokio::test]
async fn a_bad_edit_keeps_the_old_credentials() {
    let guarded = Guarded::start().await;
    let reader = guarded.with_token(grant("r", Role::Reader, "*")).await;
    assert!(nodes(&reader).await.is_empty());
    fs::write(guarded.authority.dir().join("access.toml"), "version = 1\ntokns = 2").unwrap();
    assert!(nodes(&reader).await.is_empty());
    assert!(guarded.authority.grants().unwrap_err().to_string().contains("line 2"));
}
