/* Runs the original order and then the generated code, and compares what they read and what they leave.
 *
 * The original notes, for each instance, a hash of its statement and of the tags that it reads. Each instance of the
 * generated code must come to one of those hashes. */

/* The tags of the original, in row-major order. */
static tw_tag *tw_check_expected[TW_CHECK_ARRAYS + 1];

static enum { TW_CHECK_RECORDING, TW_CHECK_COMPARING, TW_CHECK_SEARCHING } tw_check_mode;

/* An instance: what each of its accesses has read, and in the original its coordinates. */
typedef struct {
  int statement, rank;
  long coordinates[2 * TW_MOST_DIMENSIONS];
  tw_tag reads[TW_CHECK_ACCESSES + 1];
} tw_check_instance;

static tw_check_instance tw_check_current;
/* An instance that has gone wrong, and the one of the original that has the most reads in common with it. */
static tw_check_instance tw_check_wrong, tw_check_closest;
static int tw_check_in_common = -1;

static tw_range tw_check_range(int array, int dimension)
{
  const long *ends = tw_check_now->boxes + 2 * (tw_check_arrays[array].first_dimension + dimension);
  return (tw_range){ends[0], ends[1]};
}

static long tw_check_elements(int array)
{
  long elements = 1;
  for (int dimension = 0; dimension < tw_check_arrays[array].rank; dimension++)
    elements *= tw_length(tw_check_range(array, dimension));
  return elements;
}

/* `name[a, b]`, until the next call. */
static const char *tw_check_tuple(const char *name, int rank, const long *values)
{
  static char text[1024];
  int length = snprintf(text, 256, "%.200s[", name);
  for (int position = 0; position < rank; position++)
    length += sprintf(text + length, position ? ", %ld" : "%ld", values[position]);
  sprintf(text + length, "]");
  return text;
}

/* The element's position in row-major order, or -1 if the array has no such element. */
static long tw_check_position(int array, const long *subscripts)
{
  long position = 0;
  for (int dimension = 0; dimension < tw_check_arrays[array].rank; dimension++) {
    const tw_range range = tw_check_range(array, dimension);
    if (subscripts[dimension] < range.first || subscripts[dimension] > range.last)
      return -1;
    position = position * tw_length(range) + subscripts[dimension] - range.first;
  }
  return position;
}

static tw_tag tw_check_initial(int array, long position)
{
  return tw_check_arrays[array].has_values ? tw_check_mix(tw_check_mix(-1, array), position) : 0;
}

static tw_tag *tw_check_original(int array, const long *subscripts)
{
  const long position = tw_check_position(array, subscripts);
  if (position < 0)
    tw_check_stop(TW_CHECK_IMPOSSIBLE, "only its data keep %s away from %s, which does not exist", tw_check_running,
                  tw_check_tuple(tw_check_arrays[array].name, tw_check_arrays[array].rank, subscripts));
  return &tw_check_expected[array][position];
}

/* A subscript that is computed from data may be any. */
static long tw_check_subscript(int array, int dimension, tw_tag tag)
{
  const tw_range range = tw_check_range(array, dimension);
  return range.first + tag % tw_max(1, tw_length(range));
}

static void tw_check_run_original(void)
{
  for (int array = 0; array < TW_CHECK_ARRAYS; array++) {
    const long elements = tw_check_elements(array);
    tw_check_expected[array] = tw_check_map((elements + 1) * sizeof(tw_tag), MAP_PRIVATE);
    for (long position = 0; position < elements; position++)
      tw_check_expected[array][position] = tw_check_initial(array, position);
  }
  for (int call = 0; call < TW_CHECK_CALLS; call++)
    tw_check_original_order(tw_check_now->sizes);
}

/* The slot of a hash in a set with open addressing. It is 0 if the hash is not in the set. */
static tw_tag *tw_check_slot(tw_tag hash)
{
  static tw_tag *slots;
  if (!slots)
    slots = tw_check_map(TW_CHECK_SLOTS * sizeof *slots, MAP_PRIVATE);
  unsigned long slot = (hash >> 1) % TW_CHECK_SLOTS;
  while (slots[slot] && slots[slot] != hash)
    slot = (slot + 1) % TW_CHECK_SLOTS;
  return &slots[slot];
}

static void tw_check_at(int rank, const long *coordinates)
{
  tw_check_current.rank = rank;
  for (int position = 0; position < rank; position++)
    tw_check_current.coordinates[position] = coordinates[position];
}

static void tw_check_begin(int statement)
{
  tw_check_running = tw_check_statements[statement].name;
  tw_check_current.statement = statement;
  memset(tw_check_current.reads, 0, tw_check_statements[statement].accesses * sizeof(tw_tag));
}

static tw_tag tw_check_note(int access, tw_tag tag)
{
  tw_check_current.reads[access] = tw_check_mix(tw_check_current.reads[access], tag);
  return tag;
}

/* Runs the original again, to say which instance the current one was meant to be. */
static void tw_check_explain(void)
{
  tw_check_wrong = tw_check_current;
  tw_check_mode = TW_CHECK_SEARCHING;
  tw_check_depth = 0;
  tw_check_run_original();
  const char *name = tw_check_statements[tw_check_wrong.statement].name;
  if (tw_check_in_common < 0)
    TW_CHECK_FAIL("%s runs, and has no instance in the original", name);
  if (tw_check_in_common > 0)
    name = tw_check_tuple(name, tw_check_closest.rank, tw_check_closest.coordinates);
  int access = 0;
  while (tw_check_wrong.reads[access] == tw_check_closest.reads[access])
    access++;
  const char *array = tw_check_arrays[tw_check_statements[tw_check_wrong.statement].arrays[access]].name;
  if (tw_check_wrong.reads[access] == tw_check_mix(0, TW_CHECK_UNWRITTEN))
    TW_CHECK_FAIL("%s reads an element of %s that has not arrived", name, array);
  TW_CHECK_FAIL("%s reads another value of %s than in the original", name, array);
}

static void tw_check_end(void)
{
  const int accesses = tw_check_statements[tw_check_current.statement].accesses;
  tw_tag hash = tw_check_mix(-2, tw_check_current.statement);
  int in_common = 0;
  for (int access = 0; access < accesses; access++) {
    hash = tw_check_mix(hash, tw_check_current.reads[access]);
    in_common += tw_check_current.reads[access] && tw_check_current.reads[access] == tw_check_wrong.reads[access];
  }
  hash |= 1;
  if (tw_check_mode == TW_CHECK_RECORDING) {
    *tw_check_slot(hash) = hash;
  } else if (tw_check_mode == TW_CHECK_COMPARING) {
    if (!*tw_check_slot(hash))
      tw_check_explain();
  } else if (tw_check_current.statement == tw_check_wrong.statement && in_common > tw_check_in_common) {
    tw_check_in_common = in_common;
    tw_check_closest = tw_check_current;
  }
  tw_check_running = NULL;
}

static void tw_check_two_accumulators(void)
{
  TW_CHECK_FAIL("%s updates one element from the value of another", tw_check_running);
}

static void tw_check_on_signal(int number)
{
  TW_CHECK_FAIL(number == SIGALRM ? "the code does not end" : "the code crashes");
}

/* It runs before the run-time starts the ranks, so that each of them inherits the original's results. */
__attribute__((constructor(101))) static void tw_check_start(void)
{
  static char signal_stack[1 << 16];
  const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM};
  tw_check_now = &tw_check_cases[atoi(getenv("TILEWRIGHT_CHECK_CASE"))];
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  for (unsigned next = 0; next < sizeof signals / sizeof *signals; next++)
    sigaction(signals[next], &(struct sigaction){.sa_handler = tw_check_on_signal, .sa_flags = SA_ONSTACK}, NULL);
  alarm(TW_CHECK_SECONDS);
  tw_check_run_original();
  tw_check_mode = TW_CHECK_COMPARING;
}

/* What is done with one element where the generated code keeps it: before the run, or after it. */
typedef void tw_check_action(int array, const long *subscripts, tw_tag *place);

static void tw_check_initialise(int array, const long *subscripts, tw_tag *place)
{
  *place = tw_check_initial(array, tw_check_position(array, subscripts));
}

static void tw_check_compare(int array, const long *subscripts, tw_tag *place)
{
  const long position = tw_check_position(array, subscripts);
  if (!tw_check_arrays[array].is_result || *place == tw_check_expected[array][position])
    return;
  const char *element = tw_check_tuple(tw_check_arrays[array].name, tw_check_arrays[array].rank, subscripts);
  if (*place == tw_check_initial(array, position))
    TW_CHECK_FAIL("%s keeps its first value, which the original changes", element);
  TW_CHECK_FAIL("%s ends with another value than in the original", element);
}

static tw_array tw_check_describe(int array)
{
  tw_array descriptor = {.bytes = sizeof(tw_tag),
                         .rank = tw_check_arrays[array].rank,
                         .pointers = tw_check_arrays[array].pointers,
                         .written = tw_check_arrays[array].is_written};
  for (int dimension = 0; dimension < descriptor.rank; dimension++)
    descriptor.used[dimension] = tw_check_range(array, dimension);
  return descriptor;
}

/* Runs the generated code on the arrays. It is defined after this file. */
static void tw_check_enter(const long *tw_size, tw_array *tw_arrays);

#ifdef TW_CHECK_ON_OWNERS
/* Each rank has its own elements before the run, and answers for them after it. */
typedef struct {
  const void *context;
  int slot;
  tw_check_action *action;
} tw_check_visit;

static void tw_check_visit_run(void *state, const long *first, long length)
{
  const tw_check_visit *visit = state;
  const int array = tw_check_described[visit->slot], rank = tw_check_arrays[array].rank;
  long subscripts[TW_MOST_DIMENSIONS + 1];
  memcpy(subscripts, first, rank * sizeof *first);
  for (long done = 0; done < length; done++, subscripts[tw_max(0, rank - 1)]++)
    visit->action(array, subscripts, (tw_tag *)tw_locate(visit->context, visit->slot, subscripts));
}

int main(void)
{
  tw_array arrays[TW_CHECK_DESCRIBED + 1];
  MPI_Init(NULL, NULL);
  for (int slot = 0; slot < TW_CHECK_DESCRIBED; slot++)
    arrays[slot] = tw_check_describe(tw_check_described[slot]);
  __auto_type context = tw_divide(NULL, tw_check_now->sizes, arrays);
  tw_need_storage(&context);
  for (int slot = 0; slot < TW_CHECK_DESCRIBED; slot++) {
    tw_check_visit visit = {&context, slot, tw_check_initialise};
    tw_walk(&context, slot, tw_holder(&context, slot), arrays[slot].used, tw_check_visit_run, &visit);
  }
  tw_compute(&context);
  for (int slot = 0; slot < TW_CHECK_DESCRIBED; slot++) {
    tw_check_visit visit = {&context, slot, tw_check_compare};
    tw_walk(&context, slot, tw_check_rank, arrays[slot].used, tw_check_visit_run, &visit);
  }
  tw_dissolve(&context);
  return MPI_Finalize();
}
#else
/* This process has the whole arrays before the run and after it. */
static void tw_check_for_each(const tw_array *arrays, tw_check_action *action)
{
  for (int slot = 0; slot < TW_CHECK_DESCRIBED; slot++) {
    const int array = tw_check_described[slot];
    for (long position = 0; position < tw_check_elements(array); position++) {
      long subscripts[TW_MOST_DIMENSIONS], rest = position;
      for (int dimension = arrays[slot].rank - 1; dimension >= 0; dimension--) {
        subscripts[dimension] = arrays[slot].used[dimension].first + rest % tw_length(arrays[slot].used[dimension]);
        rest /= tw_length(arrays[slot].used[dimension]);
      }
      action(array, subscripts, (tw_tag *)tw_address(&arrays[slot], subscripts));
    }
  }
}

int main(void)
{
  tw_array arrays[TW_CHECK_DESCRIBED + 1];
  for (int slot = 0; slot < TW_CHECK_DESCRIBED; slot++) {
    tw_array *array = &arrays[slot];
    *array = tw_check_describe(tw_check_described[slot]);
    /* Members of structs are not neighbours, and so neither are their tags. */
    const long spacing = tw_check_arrays[tw_check_described[slot]].is_dense ? 1 : 2;
    array->bytes *= spacing;
    tw_allocate(array);
    array->bytes /= spacing;
    for (int dimension = 0; dimension < array->rank; dimension++)
      array->stride[dimension] *= spacing;
  }
  tw_check_for_each(arrays, tw_check_initialise);
  tw_check_enter(tw_check_now->sizes, arrays);
  tw_check_for_each(arrays, tw_check_compare);
  return 0;
}
#endif
