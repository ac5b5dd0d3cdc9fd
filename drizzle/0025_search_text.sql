TRUNCATE "search_chunks";--> statement-breakpoint
ALTER TABLE "search_chunks" ADD COLUMN "folded" text NOT NULL;--> statement-breakpoint
ALTER TABLE "search_chunks" ALTER "folded" SET STORAGE EXTERNAL, ALTER "folded" SET STATISTICS 0;
