"""The memory's format, as steps in order. A released step is never edited: add the next one.

The SQL is what PostgreSQL and SQLite have in common; `{id}` is each one's generated key. Times
are text as `lib.clock.stamp` writes them, and JSON is text.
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
)
