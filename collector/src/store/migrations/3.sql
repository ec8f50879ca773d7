-- The page's sessions, by the digest of their id. See `sessions.rs`.
CREATE TABLE sessions (
    digest TEXT PRIMARY KEY,
    credential BLOB NOT NULL,
    uid BIGINT,
    expires BIGINT NOT NULL
);

-- Each node's latest profile. `body` is JSON in an LZ4 block, and `digest` is equal where that is.
CREATE TABLE profiles (
    cluster TEXT NOT NULL,
    node TEXT NOT NULL,
    seen BIGINT NOT NULL,
    role TEXT NOT NULL,
    digest BIGINT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (cluster, node)
);
