/* Gives each function the shortest form of its name that no other function has. */
#include "tools/view/labels.h"

#include "format/names.h"

gboolean labels_are_full;

/* Labels those that have none yet, in rounds: the ones that agree in one form try the next. A
 * first letter keeps kernels apart, since each has a host function of the same name. */
static void label_new(struct catalog *catalog)
{
    for (enum name_form form = labels_are_full ? FORM_FULL : FORM_BARE; form < NAME_FORMS; form++) {
        /* A label's one owner, or NULL if there are several. */
        g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (unsigned i = catalog->labelled; i < catalog->functions->len; i++) {
            struct function *function = catalog_function(catalog, i);
            if (function->label || function->type == NAME_LABEL)
                continue;
            g_autofree char *name = name_in_form(function, form);
            char *label = g_strconcat(function->type == NAME_KERNEL ? "K" : " ", name, NULL);
            if (form == FORM_PLACED)
                function->label = g_string_chunk_insert(catalog->strings, name);
            g_hash_table_insert(owners, label,
                                g_hash_table_contains(owners, label) ? NULL : function);
        }
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, owners);
        for (void *label, *owner; g_hash_table_iter_next(&iterator, &label, &owner);) {
            if (g_hash_table_contains(catalog->labels, label))
                continue;
            char *kept = g_string_chunk_insert(catalog->strings, label);
            g_hash_table_add(catalog->labels, kept);
            if (owner)
                ((struct function *)owner)->label = kept + 1;
        }
    }
    catalog->labelled = catalog->functions->len;
}

const char *label_of(struct catalog *catalog, const struct function *function)
{
    if (function->index >= catalog->labelled)
        label_new(catalog);
    return function->label ?: function->name;
}
