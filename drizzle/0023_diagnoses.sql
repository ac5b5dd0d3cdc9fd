CREATE TABLE "diagnoses" (
	"evaluation_id" bigint PRIMARY KEY NOT NULL,
	"rules_version" integer NOT NULL,
	"diagnosis" text NOT NULL
);
--> statement-breakpoint
ALTER TABLE "diagnoses" ADD CONSTRAINT "diagnoses_evaluation_id_evaluations_id_fk" FOREIGN KEY ("evaluation_id") REFERENCES "public"."evaluations"("id") ON DELETE cascade ON UPDATE no action;