export * from './blobs';
export * from './datasets';
export * from './installation';
export * from './mining';
export * from './models';
export * from './questions';
export * from './runs';
export * from './turns';
