/* Each argument is its type, 8 bytes of number, its key and its text; both strings end in a NUL. */
#include "format/arguments.h"

#include <string.h>

bool arguments_next(struct arguments *list, struct argument *argument)
{
    if (list->at == list->end)
        return false;
    argument->type = *list->at;
    memcpy(&argument->natural, list->at + 1, sizeof argument->natural);
    argument->key = (const char *)list->at + 1 + sizeof argument->natural;
    argument->text = strchr(argument->key, 0) + 1;
    list->at = (const unsigned char *)strchr(argument->text, 0) + 1;
    return true;
}

void arguments_add(GByteArray *bytes, const struct argument *argument)
{
    const char *text = argument->type == VALUE_TEXT ? argument->text : "";
    size_t used = bytes->len, key_bytes = strlen(argument->key) + 1, text_bytes = strlen(text) + 1;
    g_byte_array_set_size(bytes, used + 1 + sizeof argument->natural + key_bytes + text_bytes);
    unsigned char *at = bytes->data + used;
    *at++ = (unsigned char)argument->type;
    at = mempcpy(at, &argument->natural, sizeof argument->natural);
    memcpy(mempcpy(at, argument->key, key_bytes), text, text_bytes);
}

void arguments_set(GByteArray *bytes, const struct argument *argument)
{
    struct arguments list = arguments_in(bytes);
    struct argument old;
    for (const unsigned char *start = list.at; arguments_next(&list, &old); start = list.at) {
        if (strcmp(old.key, argument->key) == 0) {
            g_byte_array_remove_range(bytes, (unsigned)(start - bytes->data),
                                      (unsigned)(list.at - start));
            break;
        }
    }
    arguments_add(bytes, argument);
}

void arguments_add_number(GByteArray *bytes, const char *key, uint64_t value)
{
    arguments_add(bytes, &(struct argument){ key, VALUE_UNSIGNED, .natural = value });
}

void arguments_add_text(GByteArray *bytes, const char *key, const char *text)
{
    arguments_add(bytes, &(struct argument){ key, VALUE_TEXT, .text = text });
}
