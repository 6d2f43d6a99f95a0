static int tilewright_fall_back(int, const char *) __attribute__((__unused__));
static int tilewright_same_tokens(const char *, const char *) __attribute__((__unused__));
/* A region starts with tests that this build reads it as Tilewright did. Each takes the region's line first. */
#define TILEWRIGHT_TEXT(...) #__VA_ARGS__
#define TILEWRIGHT_EXPANDS(line, text, ...)                                                     \
  (!__builtin_strcmp(TILEWRIGHT_TEXT(__VA_ARGS__), text)                                        \
   || tilewright_same_tokens(TILEWRIGHT_TEXT(__VA_ARGS__), text)                                \
   || tilewright_fall_back(line, "`" #__VA_ARGS__ "` expands to `" TILEWRIGHT_TEXT(__VA_ARGS__) \
                                 "` in this build, not to `" text "`"))
#define TILEWRIGHT_HOLDS(line, ...) ((__VA_ARGS__) || tilewright_fall_back(line, "it is not so that " #__VA_ARGS__))
