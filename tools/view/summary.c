/* trace-view summary: picks one of the tables. */
#include "tools/view/summary.h"

#include "tools/view/calls.h"
#include "tools/view/command.h"

const struct grouping *const groupings[] = {
    &by_function, &by_file, &by_module, &by_scope,      &by_kind,
    &by_kernel,   &by_copy, &by_gap,    &by_allocation, NULL,
};

static struct table_options table_options = TABLE_DEFAULTS;
static char *grouping_name, *part_name;

static const GOptionEntry options[] = {
    { "by", 0, 0, G_OPTION_ARG_STRING, &grouping_name,
      "function (default), file, module, scope, kind, kernel, copy, gap or allocation", "WHAT" },
    { "per", 0, 0, G_OPTION_ARG_STRING, &part_name,
      "run (default), or separate rows for each rank, process or thread", "PART" },
    TABLE_OPTIONS(table_options),
    { 0 },
};

static bool run_summary(struct invocation *invocation, GError **error)
{
    static const char *const parts[] = { "run", "rank", "process", "thread", NULL };
    const char *names[G_N_ELEMENTS(groupings)] = { 0 };
    for (size_t i = 0; groupings[i]; i++)
        names[i] = groupings[i]->name;
    int chosen, part;
    if (!choose("--by", grouping_name, names, &chosen, error) ||
        !choose("--per", part_name, parts, &part, error))
        return false;
    const struct grouping *grouping = groupings[chosen];
    if (part != PART_RUN && grouping->layout->columns != by_function.layout->columns)
        return fail_usage(error,
                          "--per does not go with --by %s; choose with --process or --thread",
                          grouping->name);
    calls_part = (enum profile_part)part;

    AUTO_TABLE table = { 0 };
    if (!table_init(&table, grouping->layout, &table_options, &invocation->run, error) ||
        !invocation_open(invocation, error) || !grouping->fill(&invocation->run, &table, error))
        return false;
    table_finish(&table);
    return true;
}

const struct command summary_command = {
    "summary",
    "Print the calls and time of each function.\n"
    "SELF leaves out the traced functions it called; TOTAL counts a recursion once.",
    "--sort total --top 10 prog.fntrace",
    options,
    true,
    run_summary,
};
