-- Loads the demo, and adds a role that can read it and change nothing. Run by psql.
\set demo_script `printenv DEMO_SCRIPT`
\set reader_password `printenv READER_PASSWORD`

\i :demo_script

CREATE ROLE diag_reader LOGIN PASSWORD :'reader_password' IN ROLE pg_read_all_stats;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO diag_reader;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO diag_reader;
