//! An agent's stream, from its hello to its end.

use firstfault_proto::v1::{IngestRequest, IngestResponse};
use futures_util::{Stream, StreamExt};
use jiff::Timestamp;
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::{Refusal, Result, Service};
use crate::access::Caller;
use crate::ingest::{Session, Throttle};
use crate::store::Resumed;
use crate::{limits, store};

impl Service {
    /// Commits each request and then acknowledges it, until the agent ends its side.
    pub(crate) async fn ingest(
        &self,
        caller: &Caller,
        mut requests: impl Stream<Item = Result<IngestRequest>> + Unpin,
        responses: &mpsc::Sender<Result<IngestResponse>>,
    ) -> Result<()> {
        let Some(mut request) = self.next_request(&mut requests).await? else { return Ok(()) };
        let hello = request.hello.take();
        let hello =
            hello.ok_or_else(|| Refusal::Invalid("the first request needs a hello".into()))?;
        Session::check(&hello)?;
        caller.speaks_for(&hello.cluster, &hello.node)?;
        let epoch = Session::epoch(&hello);
        let resumed = self.shared.store.resume(&hello.cluster, &hello.node, &epoch).await?;
        let Resumed { sequence: mut acknowledged, checkpoint, record } =
            resumed.ok_or_else(no_room)?;

        let _connected = self.shared.counters.agents.hold();
        let (mut rules, accepts_rules) = (self.shared.rules.subscribe(), hello.accepts_rules);
        let current = accepts_rules.then(|| rules.borrow_and_update().stored.clone());
        respond(responses, IngestResponse { acknowledged, rules: current, checkpoint }).await?;

        let (mut session, mut throttle) =
            (Session::new(hello, record), Throttle::new(Instant::now()));
        loop {
            self.recheck(caller)?;
            let sequence = request.batch.as_ref().map(|batch| batch.sequence);
            self.commit(&mut session, &mut throttle, request).await?;
            let has_new_rules = accepts_rules && rules.has_changed().unwrap_or(false);
            if sequence.is_some() || has_new_rules {
                acknowledged = acknowledged.max(sequence.unwrap_or(0));
                let rules = has_new_rules.then(|| rules.borrow_and_update().stored.clone());
                respond(responses, IngestResponse { acknowledged, rules, checkpoint: Vec::new() })
                    .await?;
            }
            match self.next_request(&mut requests).await? {
                Some(next) => request = next,
                None => return Ok(()),
            }
        }
    }

    async fn commit(
        &self,
        session: &mut Session,
        throttle: &mut Throttle,
        request: IngestRequest,
    ) -> Result<()> {
        let events = request.batch.as_ref().map(|batch| batch.events.len());
        let delay = throttle.delay(events.unwrap_or(0), request.encoded_len(), Instant::now());
        let (append, lost) = match request {
            IngestRequest { report: Some(report), batch, .. } => {
                session.receive(report, batch, Timestamp::now())?
            }
            IngestRequest { batch: None, .. } => return Ok(()),
            _ => return Err(Refusal::Invalid("a batch needs a report beside it".into())),
        };
        let is_new_cluster = !self.shared.progress.borrow().contains_key(&append.cluster);
        let appended = self.appender.append(append).await?;
        if is_new_cluster {
            self.shared.store_changed.notify_one();
        }

        let counters = &self.shared.counters;
        counters.lost_records.add(lost);
        if appended.is_repeat {
            counters.repeated_batches.add(1);
        } else if let Some(events) = events {
            counters.batches.add(1);
            counters.events.add(events as u64);
        }
        if !delay.is_zero() {
            counters.throttled.add(1);
            self.shared.stop.run_until_cancelled(tokio::time::sleep(delay)).await;
        }
        Ok(())
    }

    async fn next_request(
        &self,
        requests: &mut (impl Stream<Item = Result<IngestRequest>> + Unpin),
    ) -> Result<Option<IngestRequest>> {
        let next = tokio::time::timeout(limits::IDLE_STREAM, requests.next());
        let next = self.shared.stop.run_until_cancelled(next).await.ok_or(store::Error::Stopped)?;
        next.map_err(|_| Refusal::Unavailable("no report came for a minute".into()))?.transpose()
    }
}

async fn respond(
    responses: &mpsc::Sender<Result<IngestResponse>>,
    response: IngestResponse,
) -> Result<()> {
    match tokio::time::timeout(limits::IDLE_STREAM, responses.send(Ok(response))).await {
        Ok(Ok(())) => Ok(()),
        _ => Err(Refusal::Unavailable("the agent is not reading".into())),
    }
}

fn no_room() -> Refusal {
    Refusal::Exhausted(format!(
        "a collector takes {} clusters of {} nodes; remove old ones with `firstfault nodes forget`",
        limits::CLUSTERS,
        limits::NODES_PER_CLUSTER
    ))
}
