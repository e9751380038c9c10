/* dibs serve */
#include "cli/commands/serve.h"

#include "cli/commands/context.h"
#include "signup/signup.h"
#include "store/store.h"

#include <unistd.h>

#define STORE_RETRY_MICROSECONDS 500000

static const command_option serve_options[] = {
    SERVE_COMMON_OPTIONS,
    {"token-file", 0, "FILE", "tokens, one per line, in addition to $DIBS_TOKEN", false},
    {"private", 0, NULL, "require a token for checks too", false},
    {"redis", 0, "URL", "keep the filter in this Redis, shared between servers", false},
    {"signup", 0, NULL, "serve the sign-up site", false},
    {"connections", 0, "N", "maximum open connections (default: 20000)", false},
    {"timeout", 0, "SECONDS", "for a client to idle, send or read (default: 60)", false},
    {0},
};

typedef struct serve_context {
    signup_config site;
    bool is_json;
} serve_context;

static void print_listening(void *context, const char *url) {
    const serve_context *self = context;
    if (self->is_json) {
        print_json_string("listening", dibs_text_of(url));
    } else {
        output_format("listening on %s\n", url);
    }
    if (self->site.is_demo && !self->is_json) {
        output_format("\nOpen %s/ in a browser, or try:\n\n"
                      "  curl '%s/v1/check?name=batman&suggest=3'\n\n"
                      "Ctrl-C stops the demo and removes its store.\n",
                      url, url);
    }
    output_flush();
}

static void forward_warning(void *context, const char *message) {
    (void)context;
    print_warning("%s", message);
}

static bool parse_unsigned(const invocation *args, const char *name, unsigned min, unsigned max,
                           unsigned *result) {
    uint64_t value = *result;
    bool is_valid = parse_integer_option(args, name, min, max, &value);
    *result = value;
    return is_valid;
}

static bool collect_values(const invocation *args, const char *name, string_array *values) {
    for (const char *value; (value = get_option_at(args, name, values->count));) {
        if (!ARRAY_PUSH(values, value)) {
            print_error("out of memory");
            return false;
        }
    }
    return true;
}

static bool parse_common_options(const invocation *args, server_options *options) {
    if (has_option(args, "listen")) {
        options->address = get_option(args, "listen");
    }
    return parse_unsigned(args, "threads", 1, 1024, &options->thread_count) &&
           parse_unsigned(args, "rate-limit", 0, 1000000, &options->rate_limit) &&
           collect_values(args, "trusted-proxy", &options->trusted_proxies) &&
           collect_values(args, "cors-origin", &options->cors_origins);
}

static bool parse_serve_options(const invocation *args, server_options *options) {
    options->token_file = get_option(args, "token-file");
    options->is_private = has_option(args, "private");
    if (options->is_private && has_option(args, "signup")) {
        print_error(
            "--private cannot go with the sign-up site, whose page checks names for anyone");
        return false;
    }
    return parse_unsigned(args, "connections", 1, 1000000, &options->max_connections) &&
           parse_unsigned(args, "timeout", 1, 86400, &options->timeout_seconds);
}

/* Waits for a database that is down, since it may be starting. Other failures need an operator. */
static dibs_status open_when_available(const char *location, const char *redis_url,
                                       dibs_registry **registry, dibs_error *error) {
    dibs_registry_options options = {
        .background = true, .redis_url = redis_url, .warn = forward_warning};
    dibs_status status = dibs_registry_open(location, &options, registry, error);
    for (bool was_down = false; status == DIBS_ERROR_UNAVAILABLE;) {
        bool is_down = store_is_server_down(location);
        if (is_down && !was_down) {
            print_warning("waiting for the store: %s", error->message);
        } else if (!is_down && !was_down) {
            break;
        }
        was_down = is_down;
        usleep(STORE_RETRY_MICROSECONDS);
        status = dibs_registry_open(location, &options, registry, error);
    }
    return status;
}

exit_status serve_store(const invocation *args, const char *location, bool is_demo) {
    serve_context context = {{get_option(args, "domain"), is_demo}, has_option(args, "json")};
    server_options options = {
        .address = SERVER_DEFAULT_ADDRESS,
        .max_connections = SERVER_DEFAULT_MAX_CONNECTIONS,
        .timeout_seconds = SERVER_DEFAULT_TIMEOUT_SECONDS,
        .rate_limit = SERVER_DEFAULT_RATE_LIMIT,
        .token = getenv("DIBS_TOKEN"),
        .is_token_expected = !is_demo,
        .extra_routes = {is_demo || has_option(args, "signup") ? signup_routes : NULL,
                         is_demo ? demo_routes : NULL},
        .extra_config = &context.site,
        .on_listening = print_listening,
        .warn = forward_warning,
        .context = &context,
    };
    exit_status result = EXIT_ERROR;
    if (parse_common_options(args, &options) && (is_demo || parse_serve_options(args, &options))) {
        dibs_registry *registry = NULL;
        dibs_error error;
        const char *redis_url = is_demo ? NULL : get_option(args, "redis");
        dibs_status status = open_when_available(location, redis_url, &registry, &error);
        if (status == DIBS_OK) {
            status = server_run(registry, &options, &error);
            dibs_registry_close(registry);
        }
        result = status == DIBS_OK ? EXIT_YES : print_error("%s", error.message);
    }
    ARRAY_FREE(&options.trusted_proxies);
    ARRAY_FREE(&options.cors_origins);
    return result;
}

static exit_status run_serve(const invocation *args) {
    return serve_store(args, get_store_location(args), false);
}

const command serve_command = {
    .name = "serve",
    .summary = "Answer checks and claims over HTTP",
    .details = "Anyone may check a name. Other routes need a token, from $DIBS_TOKEN or "
               "--token-file, sent as 'Authorization: Bearer TOKEN'. /openapi.json describes them. "
               "SIGTERM or SIGINT stops the server, after it completes the requests in progress.",
    .example = "DIBS_TOKEN=$(openssl rand -hex 24) dibs serve --listen 127.0.0.1:8080",
    .options = serve_options,
    .run = run_serve,
};
