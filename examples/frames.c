/* A game loop whose script is run by Duktape. Now and then a frame is late.
 * docs/guide.md finds out why. */
#include "duktape.h"

#include <stdio.h>

static const char script[] = "var world = [];"
                             "for (var i = 0; i < 20000; i++) world.push({ id: i, x: 0 });"
                             "function frame(n) {"
                             "  for (var i = 0; i < 100; i++) {"
                             "    var spark = { owner: world[(n * 100 + i) % world.length] };"
                             "    spark.trail = { spark: spark };"
                             "    spark.owner.x++;"
                             "  }"
                             "}";

__attribute__((noinline)) static void run_frame(duk_context *js, int number)
{
    duk_get_global_string(js, "frame");
    duk_push_int(js, number);
    duk_call(js, 1);
    duk_pop(js);
}

int main(void)
{
    duk_context *js = duk_create_heap_default();
    duk_eval_string_noresult(js, script);
    for (int number = 0; number < 6000; number++)
        run_frame(js, number);
    duk_destroy_heap(js);
    puts("done");
    return 0;
}
