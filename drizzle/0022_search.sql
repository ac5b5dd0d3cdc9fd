CREATE TABLE "search_chunks" (
	"id" bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "search_chunks_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"run_id" text NOT NULL,
	"kind" text NOT NULL,
	"oldest_attempt_id" bigint NOT NULL,
	"newest_attempt_id" bigint NOT NULL,
	"keys" integer[] NOT NULL,
	"passages" "bytea" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "search_queue" (
	"run_id" text NOT NULL,
	"attempt_id" bigint NOT NULL,
	"source" text NOT NULL,
	"source_id" bigint NOT NULL,
	CONSTRAINT "search_queue_run_id_attempt_id_source_source_id_pk" PRIMARY KEY("run_id","attempt_id","source","source_id")
);
--> statement-breakpoint
ALTER TABLE "search_chunks" ADD CONSTRAINT "search_chunks_run_id_runs_id_fk" FOREIGN KEY ("run_id") REFERENCES "public"."runs"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "search_chunks_run_id_index" ON "search_chunks" USING btree ("run_id");--> statement-breakpoint
CREATE INDEX "search_chunks_keys_index" ON "search_chunks" USING gin ("keys");--> statement-breakpoint
-- Narrow rows let a search list many chunks without reading their contents, which do not compress further.
ALTER TABLE "search_chunks" SET (toast_tuple_target = 256),
	ALTER "keys" SET STORAGE EXTERNAL, ALTER "keys" SET STATISTICS 0,
	ALTER "passages" SET STORAGE EXTERNAL, ALTER "passages" SET STATISTICS 0;--> statement-breakpoint
-- A connection keeps the plan of its first call. LIMIT makes that plan a look-up for each row, never a scan.
CREATE OR REPLACE FUNCTION queue_events_for_search() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO search_queue (run_id, attempt_id, source, source_id)
	SELECT a.run_id, added.attempt_id, 'event', added.id
	FROM added, LATERAL (SELECT run_id FROM attempts WHERE id = added.attempt_id LIMIT 1) a
	WHERE added.type <> 'phase';
	RETURN NULL;
END $$;--> statement-breakpoint
CREATE OR REPLACE FUNCTION queue_candidates_for_search() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO search_queue (run_id, attempt_id, source, source_id)
	SELECT a.run_id, t.attempt_id, 'candidate', added.id
	FROM added, LATERAL (SELECT attempt_id FROM turns WHERE id = added.turn_id LIMIT 1) t,
		LATERAL (SELECT run_id FROM attempts WHERE id = t.attempt_id LIMIT 1) a;
	RETURN NULL;
END $$;--> statement-breakpoint
CREATE TRIGGER queue_for_search AFTER INSERT ON "events" REFERENCING NEW TABLE AS added
	FOR EACH STATEMENT EXECUTE FUNCTION queue_events_for_search();--> statement-breakpoint
CREATE TRIGGER queue_for_search AFTER INSERT ON "candidates" REFERENCING NEW TABLE AS added
	FOR EACH STATEMENT EXECUTE FUNCTION queue_candidates_for_search();--> statement-breakpoint
-- For a store with an empty index. It copies only ids; the texts are indexed later.
CREATE OR REPLACE FUNCTION queue_all_for_search() RETURNS void LANGUAGE sql AS $$
	INSERT INTO search_queue (run_id, attempt_id, source, source_id)
	SELECT a.run_id, a.id, 'event', e.id FROM events e JOIN attempts a ON a.id = e.attempt_id WHERE e.type <> 'phase'
	UNION ALL
	SELECT a.run_id, a.id, 'candidate', c.id
	FROM candidates c JOIN turns t ON t.id = c.turn_id JOIN attempts a ON a.id = t.attempt_id
	ON CONFLICT DO NOTHING
$$;--> statement-breakpoint
SELECT queue_all_for_search();
