use firstfault_proto::v1::ingest_service_server::IngestService;
use firstfault_proto::v1::{IngestRequest, IngestResponse};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::{Grpc, open};
use crate::access::Role;
use crate::service::Refusal;

#[tonic::async_trait]
impl IngestService for Grpc {
    type IngestStream = BoxStream<'static, Result<IngestResponse, Status>>;

    async fn ingest(
        &self,
        request: Request<Streaming<IngestRequest>>,
    ) -> Result<Response<Self::IngestStream>, Status> {
        let (caller, requests) = open(request)?;
        caller.clusters(Role::Agent)?;
        let requests = requests.map_err(|status| Refusal::Invalid(status.message().to_owned()));
        let (service, (responses, receiver)) = (self.0.clone(), mpsc::channel(4));
        tokio::spawn(async move {
            if let Err(refusal) = service.ingest(&caller, requests, &responses).await {
                tracing::debug!("an agent's stream ended: {refusal}");
                let _ = responses.send(Err(refusal)).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(receiver).err_into().boxed()))
    }
}
