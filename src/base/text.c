#include "base/text.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

dibs_text dibs_text_of(const char *string) {
    return (dibs_text){string, string ? strlen(string) : 0};
}

bool text_is_valid_utf8(dibs_text text) {
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    for (size_t at = 0; at < text.length;) {
        UChar32 character;
        U8_NEXT(bytes, at, text.length, character);
        if (character <= 0) {
            return false;
        }
    }
    return true;
}

bool is_display_control(int32_t code_point) {
    return (U_GET_GC_MASK(code_point) & (U_GC_CC_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) ||
           u_hasBinaryProperty(code_point, UCHAR_BIDI_CONTROL);
}

bool text_parse_uint(dibs_text text, uint64_t max, uint64_t *number) {
    uint64_t sum = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned digit = (unsigned)text.bytes[i] - '0';
        if (digit > 9 || digit > max || sum > (max - digit) / 10) {
            return false;
        }
        sum = sum * 10 + digit;
    }
    *number = sum;
    return text.length > 0;
}
