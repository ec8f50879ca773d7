//! What operators set: silences and rules.

use firstfault_notify::Silence;
use firstfault_proto::v1::RuleSet;
use jiff::Timestamp;
use prost::Message;

use super::database::{from_json, params, to_json};
use super::{Error, Result, Store};

impl Store {
    pub(crate) async fn add_silence(&self, silence: &Silence) -> Result<()> {
        let params = params![&silence.id, silence.until, to_json(silence)?];
        let insert = "INSERT INTO silences VALUES ($1, $2, $3)";
        self.write(move |sql| sql.execute(insert, params).map(drop)).await
    }

    /// The silences in force, the first to end first.
    pub(crate) async fn silences(&self, now: Timestamp) -> Result<Vec<Silence>> {
        let query = "SELECT body FROM silences WHERE ends > $1 ORDER BY ends, id";
        let rows = self.read(move |sql| sql.all::<(Vec<u8>,)>(query, params![now])).await?;
        rows.iter().map(|(body,)| from_json(body)).collect()
    }

    pub(crate) async fn delete_silence(&self, id: &str) -> Result<()> {
        let params = params![id];
        self.write(|sql| sql.execute("DELETE FROM silences WHERE id = $1", params).map(drop)).await
    }

    pub(crate) async fn set_rules(&self, rules: &RuleSet) -> Result<()> {
        let params = params![&rules.version, rules.encode_to_vec()];
        let save = "INSERT INTO rules VALUES (1, $1, $2)
                    ON CONFLICT (id) DO UPDATE SET version = $1, body = $2";
        self.write(move |sql| sql.execute(save, params).map(drop)).await
    }

    /// The stored rules, unless they are those of `version`. Having none is the empty version.
    pub(crate) async fn rules_unless(&self, version: &str) -> Result<Option<RuleSet>> {
        let params = params![version];
        let query = "SELECT body FROM rules WHERE version <> $1";
        let row = self.read(move |sql| sql.first::<(Vec<u8>,)>(query, params)).await?;
        let rules = row.map(|(body,)| RuleSet::decode(&*body));
        rules.transpose().map_err(|error| Error::Damaged(error.to_string()))
    }
}
