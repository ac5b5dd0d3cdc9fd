CREATE TABLE "experiment_tasks" (
	"experiment_id" text NOT NULL,
	"task_id" bigint NOT NULL,
	"place" integer NOT NULL,
	CONSTRAINT "experiment_tasks_experiment_id_task_id_pk" PRIMARY KEY("experiment_id","task_id")
);
--> statement-breakpoint
CREATE TABLE "experiments" (
	"id" text PRIMARY KEY NOT NULL,
	"dataset_id" uuid NOT NULL,
	"baseline" text NOT NULL,
	"seed" bigint NOT NULL,
	"max_cost" double precision,
	"spent_by_deleted_runs" double precision DEFAULT 0 NOT NULL,
	"stop_early" boolean NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "experiment_arms" (
	"run_id" text PRIMARY KEY NOT NULL,
	"experiment_id" text NOT NULL,
	"name" text NOT NULL,
	"position" integer NOT NULL,
	"late" boolean NOT NULL,
	"stopped" text,
	"looked_at" integer DEFAULT 0 NOT NULL,
	"is_catching_up" boolean DEFAULT false NOT NULL,
	"is_held" boolean DEFAULT false NOT NULL,
	CONSTRAINT "experiment_arms_experimentId_name_unique" UNIQUE("experiment_id","name")
);
--> statement-breakpoint
ALTER TABLE "runs" ADD COLUMN "experiment_id" text;--> statement-breakpoint
ALTER TABLE "experiment_tasks" ADD CONSTRAINT "experiment_tasks_experiment_id_experiments_id_fk" FOREIGN KEY ("experiment_id") REFERENCES "public"."experiments"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "experiment_tasks" ADD CONSTRAINT "experiment_tasks_task_id_tasks_id_fk" FOREIGN KEY ("task_id") REFERENCES "public"."tasks"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "experiments" ADD CONSTRAINT "experiments_dataset_id_datasets_id_fk" FOREIGN KEY ("dataset_id") REFERENCES "public"."datasets"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "experiment_arms" ADD CONSTRAINT "experiment_arms_run_id_runs_id_fk" FOREIGN KEY ("run_id") REFERENCES "public"."runs"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "experiment_arms" ADD CONSTRAINT "experiment_arms_experiment_id_experiments_id_fk" FOREIGN KEY ("experiment_id") REFERENCES "public"."experiments"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "experiment_tasks_task_id_index" ON "experiment_tasks" USING btree ("task_id");--> statement-breakpoint
CREATE INDEX "experiments_dataset_id_index" ON "experiments" USING btree ("dataset_id");--> statement-breakpoint
ALTER TABLE "runs" ADD CONSTRAINT "runs_experiment_id_experiments_id_fk" FOREIGN KEY ("experiment_id") REFERENCES "public"."experiments"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "runs_experiment_id_index" ON "runs" USING btree ("experiment_id") WHERE "runs"."experiment_id" is not null;