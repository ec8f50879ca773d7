-- For SQLite and PostgreSQL alike; see `schema.rs`. Times are milliseconds since 1970.

-- Appending to a cluster's log locks its row here, so positions are committed in order.
CREATE TABLE clusters (
    name TEXT PRIMARY KEY,
    log_end BIGINT NOT NULL
);

-- What was acknowledged and is not yet in a snapshot. A position is a count of bytes
-- before compression: `entries` and `snapshot` are LZ4 blocks, each after its size in four bytes.
CREATE TABLE log (
    cluster TEXT NOT NULL,
    start BIGINT NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (cluster, start)
);

-- A cluster's engine, as it was after the log up to `folded`.
CREATE TABLE correlations (
    cluster TEXT PRIMARY KEY,
    owner TEXT NOT NULL DEFAULT '',
    fence BIGINT NOT NULL DEFAULT 0,
    folded BIGINT NOT NULL DEFAULT 0,
    version BIGINT NOT NULL DEFAULT 0,
    snapshot BLOB
);

CREATE TABLE replicas (
    id TEXT PRIMARY KEY,
    expires BIGINT NOT NULL
);

-- The latest batch of each epoch of each agent.
CREATE TABLE streams (
    cluster TEXT NOT NULL,
    node TEXT NOT NULL,
    epoch TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    log_end BIGINT NOT NULL,
    checkpoint BLOB NOT NULL,
    updated BIGINT NOT NULL,
    PRIMARY KEY (cluster, node, epoch)
);

CREATE TABLE nodes (
    cluster TEXT NOT NULL,
    name TEXT NOT NULL,
    last_heard BIGINT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (cluster, name)
);

-- `place` orders listings; see `incidents.rs`. `version` is the cluster's at the last change.
CREATE TABLE incidents (
    id TEXT PRIMARY KEY,
    cluster TEXT NOT NULL,
    family TEXT NOT NULL,
    cause TEXT NOT NULL,
    state TEXT NOT NULL,
    severity BIGINT NOT NULL,
    place BIGINT NOT NULL,
    version BIGINT NOT NULL,
    size BIGINT NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX incidents_by_place ON incidents (place, id, severity, size);
CREATE INDEX incidents_by_cluster ON incidents (cluster, place, id, severity);
CREATE INDEX incidents_by_family ON incidents (family, place, id, severity);
CREATE INDEX incidents_by_cause ON incidents (cause, place, id, severity);
CREATE INDEX incidents_by_version ON incidents (cluster, version);

CREATE TABLE incident_nodes (
    id TEXT NOT NULL,
    node TEXT NOT NULL,
    place BIGINT NOT NULL,
    PRIMARY KEY (id, node)
);
CREATE INDEX incident_nodes_by_node ON incident_nodes (node, place, id);

-- One notification to one receiver. `body` is the incident when it became due.
CREATE TABLE outbox (
    seq SERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    cluster TEXT NOT NULL,
    incident TEXT NOT NULL,
    receiver TEXT NOT NULL,
    kind TEXT NOT NULL,
    created BIGINT NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending',
    attempts BIGINT NOT NULL DEFAULT 0,
    last_attempt BIGINT,
    next_attempt BIGINT NOT NULL,
    error TEXT NOT NULL DEFAULT '',
    body BLOB NOT NULL
);
CREATE INDEX outbox_by_incident ON outbox (incident, receiver, seq);
CREATE INDEX outbox_by_state ON outbox (state, seq);

CREATE TABLE silences (
    id TEXT PRIMARY KEY,
    ends BIGINT NOT NULL,
    body BLOB NOT NULL
);

-- At most one row.
CREATE TABLE rules (
    id BIGINT PRIMARY KEY,
    version TEXT NOT NULL,
    body BLOB NOT NULL
);
