import type { Api } from './api.ts';

/** Guards `--dry-run`: whatever a caller gets wrong, no write reaches the server. */
export function readOnly(api: Api): Api {
  return {
    watch: (request, listener, signal) => api.watch(request, listener, signal),
    request(request, options) {
      const { verb, resource, query } = request;
      // An access review is a question, though it is asked by creating an object.
      const harmless = verb === 'get' || verb === 'list' || resource.group === 'authorization.k8s.io';
      if (harmless || query?.dryRun === 'All') return api.request(request, options);
      return Promise.reject(new Error(`a dry run does not ${verb} ${resource.plural}`));
    },
  };
}
