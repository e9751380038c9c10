/* Starts the server's components, waits for a signal, and stops them in order. */
#include "server/server.h"

#include "base/error.h"
#include "base/thread.h"
#include "http/worker_pool.h"
#include "server/cors.h"
#include "server/handlers.h"
#include "server/router.h"

#include <signal.h>
#include <sodium.h>

#define READ_THREAD_COUNT 8
#define MAX_QUEUED_BATCHES 32
#define MAX_QUEUED_PASSWORDS_PER_THREAD 64

static dibs_status init_service(service *self, dibs_error *error) {
    const server_options *options = &self->options;
    if (sodium_init() < 0) {
        return FAIL(error, DIBS_ERROR_IO, "cannot initialize libsodium");
    }
    TRY(tokens_load(options->token, options->token_file, &self->tokens, error));
    if (options->is_private && self->tokens.count == 0) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "--private needs a token: set DIBS_TOKEN or give --token-file");
    }
    TRY(parse_address_ranges(&options->trusted_proxies, &self->trusted_proxies, error));
    TRY(cors_validate_origins(&options->cors_origins, error));
    self->rate_limiter = rate_limiter_create();
    if (!self->rate_limiter) {
        return FAIL_MEMORY(error);
    }
    size_t threads = options->thread_count;
    const worker_pool_options pools[POOL_COUNT] = {
        [POOL_READS] = {READ_THREAD_COUNT, options->max_connections, false},
        [POOL_BATCHES] = {threads, MAX_QUEUED_BATCHES, false},
        [POOL_PASSWORDS] = {threads, threads * MAX_QUEUED_PASSWORDS_PER_THREAD, true},
    };
    for (size_t i = 0; i < POOL_COUNT; i++) {
        TRY(worker_pool_start(pools[i], &self->pools[i], error));
    }
    return DIBS_OK;
}

static dibs_status serve_until_signal(service *self, dibs_error *error) {
    const server_options *options = &self->options;
    TRY(init_service(self, error));

    /* Every other thread blocks all signals, so these stay pending until sigwait. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    http_server_options http_options = {.address = options->address,
                                        .loop_count = options->thread_count,
                                        .max_connections = options->max_connections,
                                        .timeout_seconds = options->timeout_seconds,
                                        .on_headers = route_request,
                                        .on_idle = flush_pending_checks,
                                        .warn = log_warning,
                                        .context = self};
    TRY(http_server_start(&http_options, &self->http, error));
    if (self->tokens.count == 0 && options->is_token_expected) {
        options->warn(options->context, "no token is set, so only the public routes work; to allow "
                                        "claims, set DIBS_TOKEN or give --token-file");
    }
    options->on_listening(options->context, http_server_get_url(self->http));
    sigwait(&stop_signals, &(int){0});
    return DIBS_OK;
}

dibs_status server_run(dibs_registry *registry, const server_options *options, dibs_error *error) {
    service self = {.registry = registry, .options = *options};
    if (options->thread_count == 0) {
        self.options.thread_count = get_cpu_count();
    }
    dibs_status status = serve_until_signal(&self, error);
    http_server_stop(self.http);
    for (size_t i = 0; i < POOL_COUNT; i++) {
        worker_pool_stop(self.pools[i]);
    }
    free(self.rate_limiter);
    ARRAY_FREE(&self.trusted_proxies);
    ARRAY_FREE(&self.tokens);
    return status;
}
