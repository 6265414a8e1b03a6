/* Reads and writes times. */
#include "format/moments.h"

#include "format/typed.h"

#define DURATION_LIMIT_NS 4000000000000000000

static bool read_duration(const char *text, uint64_t *ns)
{
    struct span span = trim(text, text + strlen(text));
    bool valid = parse_duration(span, ns) || (parse_integer(span, ns) && *ns == 0);
    *ns = valid ? MIN(*ns, DURATION_LIMIT_NS) : 0;
    return valid;
}

bool duration_parse(const char *option, const char *text, uint64_t *ns, GError **error)
{
    return read_duration(text, ns) ||
           fail_usage(error, "%s \"%s\" is not valid. Accepted: a number with " DURATION_UNITS,
                      option, text);
}

static GDateTime *local_time(uint64_t unix_ns)
{
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_local((int64_t)(unix_ns / SECOND_NS));
    return g_date_time_add(second, (int64_t)(unix_ns % SECOND_NS / 1000));
}

/* A time of day that is long past when the run starts is that of the next day. */
static GDateTime *read_date(const char *text, GDateTime *start)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    GDateTime *dated = g_date_time_new_from_iso8601(text, zone);
    if (dated || !strchr(text, ':'))
        return dated;
    g_autofree char *day = g_date_time_format(start, "%F");
    g_autofree char *whole =
        g_strconcat(day, strchr(text, ':') == text + 1 ? "T0" : "T", text,
                    strchr(text, ':') == strrchr(text, ':') ? ":00" : "", NULL);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, zone);
    return time ? g_date_time_add_days(time,
                                       g_date_time_difference(start, time) > 12 * G_TIME_SPAN_HOUR)
                : NULL;
}

bool moment_parse(const struct run *run, const char *option, const char *text, uint64_t *ns,
                  GError **error)
{
    if (read_duration(text, ns)) {
        *ns += run->start_ns;
        return true;
    }
    g_autoptr(GDateTime) start = local_time(run->start_unix_ns);
    g_autoptr(GDateTime) time = read_date(text, start);
    if (!time)
        return fail_usage(
            error,
            "%s \"%s\" is not valid. Accepted: a time from the start (250ms, 1.5s), a "
            "time of day (14:03:05.2), or a date and time (2026-01-31T14:03:05)",
            option, text);
    double later_ns =
        (double)g_date_time_difference(time, start) * 1000 - (double)(run->start_unix_ns % 1000);
    *ns = run->start_ns +
          (uint64_t)(int64_t)CLAMP(later_ns, -(double)run->start_ns / 2, (double)DURATION_LIMIT_NS);
    return true;
}

char *moment_text(const struct run *run, uint64_t ns)
{
    g_autoptr(GDateTime) time = local_time(run->start_unix_ns + (ns - run->start_ns));
    return g_date_time_format(time, "%T.%f");
}
