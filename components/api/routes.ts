const run = (runId: string) => `/runs/${encodeURIComponent(runId)}`;

type Query = Record<string, string | number | null | undefined>;

function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const routes = {
  run,
  attempt: (runId: string, id: number, place?: Query) => withQuery(`${run(runId)}/attempts/${id}`, place),
  experiment: (id: string) => `/experiments/${encodeURIComponent(id)}`,
  newExperiment: (query?: Query) => withQuery('/launch/experiment', query),
  search: (q?: string) => withQuery('/search', { q }),
  rejudged: (runId: string) => `${run(runId)}/rejudged`,
  compare: (query: Query) => withQuery('/compare', query),
  comparedTask: (query: Query) => withQuery('/compare/task', query),
  leaderboard: (datasetId: string) => `/datasets/${datasetId}/leaderboard`,
  dataset: (id: string) => `/datasets/${id}`,
  review: (datasetId: string, task?: string) => withQuery(`/datasets/${datasetId}/review`, { task }),
  minings: '/datasets/mining',
  miningLike: (from: string) => withQuery('/datasets/mining', { from }),
  mining: (id: string) => `/datasets/mining/${id}`,
  task: (datasetId: string, position: number) => `/datasets/${datasetId}/tasks/${position}`,
  launch: (settings: Record<string, string>) => `/launch?${new URLSearchParams(settings)}`,
  artifact: (evaluationId: number, name: string) =>
    `/api/evaluations/${evaluationId}/artifacts/${name.split('/').map(encodeURIComponent).join('/')}`,
};
