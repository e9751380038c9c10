/* The routes of the sign-up site. The build embeds its files from web/. */
#include "base/json_writer.h"
#include "signup/accounts.h"
#include "signup/signup.h"

#define DEFAULT_DOMAIN "dibs.example"

#define CONTENT_SECURITY_POLICY                                                                    \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

extern const dibs_text embedded_index_html, embedded_site_css, embedded_site_js, embedded_find_js,
    embedded_icon_svg, embedded_demo_html;

/* Files */

/* Appends `rest` up to `placeholder`, which it must contain. Returns the text after that. */
static dibs_text append_until(buffer *page, dibs_text rest, dibs_text placeholder) {
    size_t offset = text_find(rest, placeholder) - rest.bytes;
    buffer_append(page, rest.bytes, offset);
    return text_slice_from(rest, offset + placeholder.length);
}

static void append_html_escaped(buffer *page, const char *text) {
    for (; *text; text++) {
        if (strchr("\"&<>", *text)) {
            buffer_format(page, "&#%d;", *text);
        } else {
            buffer_append(page, text, 1);
        }
    }
}

static void serve_page(http_request *request) {
    const signup_config *config = get_server_options(request)->extra_config;
    http_add_header(request, "Content-Security-Policy", CONTENT_SECURITY_POLICY);
    http_add_header(request, "Referrer-Policy", "no-referrer");
    buffer *page = http_respond(request, 200, "text/html; charset=utf-8");

    dibs_text rest = append_until(page, embedded_index_html, TEXT("{{domain}}"));
    append_html_escaped(page, config->domain ? config->domain : DEFAULT_DOMAIN);
    rest = append_until(page, rest, TEXT("{{demo}}"));
    if (config->is_demo) {
        buffer_append_text(page, embedded_demo_html);
    }
    buffer_append_text(page, rest);
}

static void serve_stylesheet(http_request *request) {
    respond_with_file(request, CONTENT_TYPE_CSS, embedded_site_css);
}

static void serve_script(http_request *request) {
    respond_with_file(request, CONTENT_TYPE_SCRIPT, embedded_site_js);
}

static void serve_find_script(http_request *request) {
    respond_with_file(request, CONTENT_TYPE_SCRIPT, embedded_find_js);
}

static void serve_icon(http_request *request) {
    respond_with_file(request, "image/svg+xml", embedded_icon_svg);
}

/* Accounts */

static account_form *parse_form(http_request *request, const char *const *fields) {
    account_form *form = request->state = http_allocate(request, sizeof *form);
    bool is_valid = form && http_parse_json(request, fields) &&
                    http_get_field_text(request, "name", REQUIRED, &form->name) &&
                    http_get_field_text(request, "password", REQUIRED, &form->password);
    return is_valid ? form : NULL;
}

static void respond_with_account(http_request *request, int status, const account *result) {
    buffer *body = http_respond(request, status, CONTENT_TYPE_JSON);
    json_begin_object(body, NULL);
    json_write_string(body, "name", result->name);
    json_write_string(body, "full_name", result->full_name);
    json_end_object(body);
}

static bool is_client_disconnected(const void *request) {
    return http_is_disconnected(request);
}

static void create_account(http_request *request) {
    account_form *form = request->state;
    form->is_abandoned = is_client_disconnected;
    form->context = request;
    dibs_answer answer;
    account created;
    dibs_error error;
    if (accounts_sign_up(get_registry(request), form, &answer, &created, &error) != DIBS_OK) {
        respond_with_error(request, &error);
    } else if (answer.verdict == DIBS_AVAILABLE) {
        respond_with_account(request, 201, &created);
    } else {
        json_end_object(begin_refusal(request, answer));
    }
}

static void handle_sign_up(http_request *request) {
    account_form *form =
        parse_form(request, (const char *[]){"name", "password", "full_name", NULL});
    if (!form || !http_get_field_text(request, "full_name", REQUIRED, &form->full_name)) {
        return;
    }
    const char *message = accounts_validate_form(form);
    dibs_answer answer;
    dibs_policy policy;
    if (message) {
        http_reject(request, 422, "%s", message);
    } else if (dibs_registry_try_check(get_registry(request), &form->name, 1, &answer, &policy) &&
               answer.verdict != DIBS_AVAILABLE) {
        /* An unavailable name is refused without queueing for a password hash. */
        json_end_object(begin_refusal(request, answer));
    } else {
        defer_to_pool(request, POOL_PASSWORDS, create_account);
    }
}

static void verify_credentials(http_request *request) {
    bool is_match;
    account result;
    dibs_error error;
    if (accounts_sign_in(get_registry(request), request->state, &is_match, &result, &error)) {
        respond_with_error(request, &error);
    } else if (is_match) {
        respond_with_account(request, 200, &result);
    } else {
        http_reject(request, 401, "That address and password do not match an account.");
    }
}

static void handle_sign_in(http_request *request) {
    if (parse_form(request, (const char *[]){"name", "password", NULL})) {
        defer_to_pool(request, POOL_PASSWORDS, verify_credentials);
    }
}

const route signup_routes[] = {
    FILE_ROUTE("/", serve_page),
    FILE_ROUTE("/site.css", serve_stylesheet),
    FILE_ROUTE("/site.js", serve_script),
    FILE_ROUTE("/find.js", serve_find_script),
    FILE_ROUTE("/icon.svg", serve_icon),
    {"POST", "/signup", handle_sign_up, ACCESS_PUBLIC, RATE_PASSWORD, false},
    {"POST", "/signin", handle_sign_in, ACCESS_PUBLIC, RATE_PASSWORD, false},
    {0},
};
