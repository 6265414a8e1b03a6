/* The forms in which a name is shown and typed. */
#pragma once

#include "format/catalog.h"

/* From the shortest up. The first three differ from the full name only in C++. */
enum name_form {
    FORM_BARE,       /* ns::list<>::add */
    FORM_PARAMETERS, /* ns::list<>::add(ns::box<>) */
    FORM_TEMPLATES,  /* ns::list<int>::add */
    FORM_FULL,
    FORM_PLACED, /* followed by its file and line, or by what else tells it apart */
    NAME_FORMS
};

char *name_in_form(const struct function *function, enum name_form form);
/* The pattern is any form, perhaps without its <> or its first namespaces; * and ? are wildcards.
 */
bool name_matches(const struct function *function, const char *pattern);
/* The name that the user most likely meant, or NULL. */
char *name_suggest(const struct catalog *catalog, const char *typed);
/* The word of a NULL-ended list that is a slip of the fingers away, or NULL. */
const char *word_suggest(const char *const *words, const char *typed);
