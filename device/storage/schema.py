"""The roster's tables. docs/formats.md describes them."""

FORMAT_VERSION = 6
_PAGE_BYTES = 1024

# SQLite keeps the start of a row in a B-tree page, and rebalancing can leave stale copies of it that
# secure_delete misses. A page of padding moves the later columns to overflow pages, which it overwrites.
_PADDING = f"padding BLOB DEFAULT (zeroblob({_PAGE_BYTES}))"
_PERSON = "TEXT NOT NULL REFERENCES people ON DELETE CASCADE"
# These hold personal data without padding, for speed. So they are rewritten after an erasure.
UNPADDED_TABLES = ("records", "credentials")

# The tables that each format introduced. `{schema}` is `main`, or `temp` for a migration in memory.
FORMAT_3_TABLES = f"""
CREATE TABLE {{schema}}.people (id TEXT PRIMARY KEY);
CREATE TABLE {{schema}}.records (
    id {_PERSON} PRIMARY KEY, folded_name TEXT NOT NULL, record BLOB NOT NULL, checksum INTEGER NOT NULL,
    is_active_administrator INTEGER NOT NULL, has_retention INTEGER NOT NULL, has_conflict INTEGER NOT NULL);
CREATE INDEX {{schema}}.records_by_name ON records (folded_name);
CREATE INDEX {{schema}}.administrators ON records (id) WHERE is_active_administrator;
CREATE INDEX {{schema}}.conflicts ON records (id) WHERE has_conflict;
CREATE TABLE {{schema}}.states (
    id TEXT PRIMARY KEY, checksum INTEGER NOT NULL, {_PADDING}, record BLOB NOT NULL);
CREATE TABLE {{schema}}.credentials (
    kind TEXT, value TEXT, person {_PERSON}, PRIMARY KEY (kind, value)) WITHOUT ROWID;
CREATE INDEX {{schema}}.credentials_by_person ON credentials (person);
CREATE TABLE {{schema}}.removed_digests (
    person TEXT, digest INTEGER, PRIMARY KEY (person, digest)) WITHOUT ROWID;
CREATE INDEX {{schema}}.removed_people ON removed_digests (digest);
CREATE TABLE {{schema}}.retention (person {_PERSON} PRIMARY KEY, idle_since REAL NOT NULL, announced_at REAL);
CREATE TABLE {{schema}}.log (
    serial INTEGER PRIMARY KEY, category INTEGER NOT NULL, sequence INTEGER NOT NULL, time REAL NOT NULL,
    event TEXT NOT NULL, subject INTEGER, detail TEXT NOT NULL, actor TEXT,
    count INTEGER NOT NULL, last_time REAL);
CREATE INDEX {{schema}}.log_by_category ON log (category, sequence);
CREATE INDEX {{schema}}.log_by_subject ON log (subject) WHERE subject NOT NULL;
CREATE TABLE {{schema}}.log_subjects (
    id INTEGER PRIMARY KEY, person_id TEXT, {_PADDING}, name TEXT NOT NULL, personal_detail TEXT NOT NULL);
CREATE INDEX {{schema}}.log_subjects_by_person ON log_subjects (person_id)
"""
FORMAT_4_TABLES = "CREATE TABLE {schema}.hours (checksum INTEGER NOT NULL, record BLOB NOT NULL)"
# NULL for this door's own entries.
FORMAT_6_COLUMN = "ALTER TABLE {schema}.log ADD COLUMN door TEXT"
# A row of `models`. AUTOINCREMENT starts at 1, so this one never counts as the last installed.
EAR_STARTER_ROW = "(0, 'ear', '', NULL)"

_BIOMETRIC_COLUMNS = f"""
    person {_PERSON}, {{key}} TEXT NOT NULL, {_PADDING}, sealed BLOB NOT NULL, UNIQUE (person, {{key}})"""
# AUTOINCREMENT never reuses a serial, so a cache can read only the rows added since its last refresh.
SCHEMA = f"""
PRAGMA page_size = {_PAGE_BYTES};
PRAGMA user_version = {FORMAT_VERSION};
{FORMAT_3_TABLES.format(schema="main")};
{FORMAT_4_TABLES.format(schema="main")};
{FORMAT_6_COLUMN.format(schema="main")};
CREATE TABLE samples ({_BIOMETRIC_COLUMNS.format(key="modality")});
CREATE TABLE templates (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, {_BIOMETRIC_COLUMNS.format(key="template_set")});
CREATE TABLE models (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, modality TEXT NOT NULL, digest TEXT NOT NULL, sealed BLOB);
CREATE TABLE door_values (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE key_check (fingerprint BLOB NOT NULL);
INSERT INTO models VALUES {EAR_STARTER_ROW}, (1, 'iris', '', NULL);
"""

SETTINGS_ID = ""  # stands for the hours and the site's lockdown, among the ids of people
# A change to what the site already holds may be a revocation, so it goes before an addition.
_QUEUE_ID = "BEGIN REPLACE INTO site_outbox VALUES (NULL, {0}, {0} NOT IN (SELECT id FROM site_records)); END"
_QUEUE_ENTRY = "WHEN NEW.door IS NULL BEGIN REPLACE INTO site_log_outbox VALUES (NEW.serial, NEW.count); END"
# Only a door of a site has these. With triggers, no writer can omit to queue its change.
SITE_OBJECTS = {
    "TABLE site_outbox": "(serial INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, priority INTEGER)",
    "INDEX site_outbox_by_priority": "ON site_outbox (priority)",
    "TABLE site_records": "(id TEXT PRIMARY KEY, digest BLOB, is_unchecked INTEGER) WITHOUT ROWID",
    "INDEX site_unchecked_records": "ON site_records (id) WHERE is_unchecked",
    "TABLE site_log_keys": f"(person {_PERSON} PRIMARY KEY, key_id BLOB, {_PADDING}, key BLOB)",
    "INDEX site_log_keys_by_id": "ON site_log_keys (key_id)",
    "TABLE site_log_outbox": "(serial INTEGER PRIMARY KEY, count INTEGER)",
    "INDEX site_log_by_time": "ON log (category, time) WHERE door NOT NULL",
    "TRIGGER site_state_written": f"""BEFORE INSERT ON states
        WHEN NEW.record IS NOT (SELECT record FROM states WHERE id = NEW.id)
        {_QUEUE_ID.format("NEW.id")}""",
    "TRIGGER site_samples_written": f"AFTER INSERT ON samples {_QUEUE_ID.format('NEW.person')}",
    "TRIGGER site_hours_written": f"AFTER INSERT ON hours {_QUEUE_ID.format(repr(SETTINGS_ID))}",
    "TRIGGER site_entry_added": f"AFTER INSERT ON log {_QUEUE_ENTRY}",
    "TRIGGER site_entry_repeated": f"AFTER UPDATE OF count ON log {_QUEUE_ENTRY}",
    "TRIGGER site_entry_deleted": (
        "AFTER DELETE ON log BEGIN DELETE FROM site_log_outbox WHERE serial = OLD.serial; END"
    ),
}
