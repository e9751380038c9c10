#include "server/batch_body.h"

#include "base/json_writer.h"

size_t count_max_names(dibs_text body, char delimiter) {
    size_t count = 1;
    for (size_t i = 0; i + 1 < body.length; i++) {
        count += body.bytes[i] == delimiter;
    }
    return count;
}

size_t split_lines(dibs_text body, dibs_text *names) {
    size_t count = 0;
    for (dibs_text rest = text_strip_bom(body); rest.length > 0;) {
        names[count++] = text_consume_line(&rest);
    }
    return count;
}

static inline bool consume_token(dibs_text *rest, dibs_text token) {
    *rest = text_skip_whitespace(*rest);
    return text_consume_prefix(rest, token);
}

size_t split_plain_json(dibs_text body, dibs_text *names) {
    if (!consume_token(&body, TEXT("{")) || !consume_token(&body, TEXT("\"names\"")) ||
        !consume_token(&body, TEXT(":")) || !consume_token(&body, TEXT("["))) {
        return 0;
    }
    size_t count = 0;
    do {
        body = text_skip_whitespace(body);
        if (body.length == 0 || !json_consume_plain_string(&body, &names[count++])) {
            return 0;
        }
    } while (consume_token(&body, TEXT(",")));
    bool is_complete = consume_token(&body, TEXT("]")) && consume_token(&body, TEXT("}"));
    return is_complete && text_skip_whitespace(body).length == 0 ? count : 0;
}
