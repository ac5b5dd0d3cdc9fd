CREATE TABLE "question_answers" (
	"question_id" bigint NOT NULL,
	"attempt_id" bigint NOT NULL,
	"last_step_id" bigint NOT NULL,
	"answer" text NOT NULL,
	"explanation" text NOT NULL,
	"steps" text DEFAULT '[]' NOT NULL,
	"invented_steps" integer NOT NULL,
	"clipped" boolean NOT NULL,
	"faulty_reply" text,
	CONSTRAINT "question_answers_question_id_attempt_id_pk" PRIMARY KEY("question_id","attempt_id")
);
--> statement-breakpoint
CREATE TABLE "question_calls" (
	"id" uuid PRIMARY KEY NOT NULL,
	"question_id" bigint NOT NULL,
	"attempt_id" bigint NOT NULL,
	"charge" double precision NOT NULL,
	"cost" double precision
);
--> statement-breakpoint
CREATE TABLE "question_runs" (
	"question_id" bigint NOT NULL,
	"run_id" text NOT NULL,
	CONSTRAINT "question_runs_question_id_run_id_pk" PRIMARY KEY("question_id","run_id")
);
--> statement-breakpoint
CREATE TABLE "questions" (
	"id" bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "questions_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"text" text NOT NULL,
	"model" text NOT NULL,
	"only_verdict" text,
	"prompt_key" text NOT NULL,
	"request_key" text NOT NULL,
	"max_cost" double precision NOT NULL,
	"pause_reason" text,
	"lease" uuid,
	"lease_expires_at" timestamp with time zone,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "questions_requestKey_unique" UNIQUE("request_key")
);
--> statement-breakpoint
ALTER TABLE "question_answers" ADD CONSTRAINT "question_answers_question_id_questions_id_fk" FOREIGN KEY ("question_id") REFERENCES "public"."questions"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "question_answers" ADD CONSTRAINT "question_answers_attempt_id_attempts_id_fk" FOREIGN KEY ("attempt_id") REFERENCES "public"."attempts"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "question_calls" ADD CONSTRAINT "question_calls_question_id_questions_id_fk" FOREIGN KEY ("question_id") REFERENCES "public"."questions"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "question_runs" ADD CONSTRAINT "question_runs_question_id_questions_id_fk" FOREIGN KEY ("question_id") REFERENCES "public"."questions"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "question_runs" ADD CONSTRAINT "question_runs_run_id_runs_id_fk" FOREIGN KEY ("run_id") REFERENCES "public"."runs"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "question_answers_attempt_id_index" ON "question_answers" USING btree ("attempt_id");--> statement-breakpoint
CREATE INDEX "question_calls_question_id_attempt_id_index" ON "question_calls" USING btree ("question_id","attempt_id");--> statement-breakpoint
CREATE INDEX "question_runs_run_id_index" ON "question_runs" USING btree ("run_id");