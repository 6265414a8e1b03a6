void noise(void);

__attribute__((noinline)) void chatter(void) { noise(); }

void work(void) { chatter(); }
