"""The memory's format, as steps in order. A released step is never edited: add the next one.

The SQL is what PostgreSQL and SQLite have in common; `{id}` is each one's generated key. Times
are text as `lib.base.clock.stamp` writes them, and JSON is text.
"""

MIGRATIONS = (
    (
        """CREATE TABLE subjects (
            repo TEXT NOT NULL,
            agent TEXT NOT NULL,
            subject TEXT NOT NULL,
            version TEXT NOT NULL,
            state TEXT NOT NULL,
            effects TEXT,
            failures INTEGER NOT NULL,
            error TEXT NOT NULL,
            updated_at TEXT NOT NULL,
            PRIMARY KEY (repo, agent, subject))""",
        "CREATE INDEX subjects_by_state ON subjects (repo, agent, state)",
        """CREATE TABLE reports (
            id {id},
            repo TEXT NOT NULL,
            agent TEXT NOT NULL,
            subject TEXT NOT NULL,
            version TEXT NOT NULL,
            created_at TEXT NOT NULL,
            answer TEXT,
            effects TEXT NOT NULL,
            model TEXT NOT NULL,
            calls INTEGER NOT NULL,
            rejected INTEGER NOT NULL,
            turns INTEGER NOT NULL,
            seconds DOUBLE PRECISION NOT NULL,
            input_tokens BIGINT NOT NULL,
            output_tokens BIGINT NOT NULL,
            cost_usd DOUBLE PRECISION NOT NULL)""",
        "CREATE INDEX reports_by_time ON reports (repo, created_at)",
        """CREATE TABLE calls (
            id {id},
            day TEXT NOT NULL,
            repo TEXT NOT NULL,
            agent TEXT NOT NULL,
            stranger INTEGER NOT NULL)""",
        "CREATE INDEX calls_by_day ON calls (day)",
    ),
    (
        "ALTER TABLE reports ADD COLUMN topics TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE reports ADD COLUMN quotes INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE reports ADD COLUMN verified INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX reports_in_order ON reports (repo, id)",
        "CREATE INDEX reports_by_agent ON reports (repo, agent, id)",
        "CREATE INDEX reports_by_subject ON reports (repo, agent, subject, id)",
        """CREATE TABLE inputs (
            report_id BIGINT PRIMARY KEY,
            created_at TEXT NOT NULL,
            packed TEXT NOT NULL)""",
        "CREATE INDEX inputs_by_time ON inputs (created_at)",
        """CREATE TABLE lessons (
            id {id},
            repo TEXT NOT NULL,
            source TEXT NOT NULL,
            agent TEXT NOT NULL,
            standing TEXT NOT NULL,
            created_at TEXT NOT NULL,
            text TEXT NOT NULL,
            author TEXT NOT NULL,
            about TEXT NOT NULL,
            url TEXT NOT NULL,
            thread BIGINT NOT NULL,
            topics TEXT NOT NULL,
            report_id BIGINT,
            UNIQUE (repo, source))""",
    ),
    (
        """CREATE TABLE turns (
            repo TEXT NOT NULL,
            agent TEXT NOT NULL,
            ended_at TEXT NOT NULL,
            exit_code INTEGER NOT NULL,
            summary TEXT NOT NULL,
            unfinished TEXT NOT NULL,
            PRIMARY KEY (repo, agent))""",
        "CREATE TABLE alarms (scope TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (scope, text))",
        "CREATE INDEX reports_cost ON reports (created_at, repo, cost_usd)",
    ),
    (
        "CREATE TABLE repositories (id BIGINT PRIMARY KEY, name TEXT NOT NULL)",
        """CREATE TABLE posts (
            repo TEXT NOT NULL,
            list TEXT NOT NULL,
            id BIGINT NOT NULL,
            path TEXT NOT NULL,
            updated_at TEXT NOT NULL,
            written_at TEXT NOT NULL,
            PRIMARY KEY (repo, list, id))""",
        """CREATE TABLE drafts (
            repo TEXT NOT NULL,
            name TEXT NOT NULL,
            draft TEXT NOT NULL,
            kept_at TEXT NOT NULL,
            PRIMARY KEY (repo, name))""",
    ),
)
