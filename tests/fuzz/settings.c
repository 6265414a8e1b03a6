/* Fuzzes every setting's parser. What is accepted must be usable, and a refusal is one line. */
#include "runtime/settings.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_filter_reads_back(uint64_t filter)
{
    char buffer[256], unused[512];
    struct text text = TEXT_IN(buffer), problem = TEXT_IN(unused);
    struct settings again = { .filter = ~filter };
    filter_describe(&text, filter);
    if (!setting_apply(setting_table, &again, buffer, &problem) || again.filter != filter)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *value = strndup((const char *)data, size);
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        char buffer[512];
        struct text problem = TEXT_IN(buffer);
        struct settings settings;
        settings_init(&settings);
        if (setting_apply(setting, &settings, value, &problem)) {
            check_filter_reads_back(settings.filter);
            if (!settings.level || !settings.output[0] || problem.length)
                abort();
        } else if (problem.overflowed || strchr(buffer, '\n') ||
                   !strstr(buffer, setting->accepted)) {
            abort();
        }
    }
    free(value);
    return 0;
}
