// SPDX-License-Identifier: GPL-2.0-only
/*
 * abi_walk_random SOURCE SEED ROUNDS: gives random walks to processes that fork, exec and exit all
 * the while, and closes the device in the midst of that. Prints how often each end was met.
 */
#include "abi_walk.h"

#define CHILDREN 2
#define WALKS 12
#define LENGTH 24

static unsigned int ends[BLIP_WALK_END_RING + 1];
static char readable[BLIP_WALK_MAX_OUTPUT];

static uint64_t any_value(void)
{
	uint64_t bit = 1ULL << random() % 64;
	const uint64_t values[] = { 0,
				    random() % 64,
				    random() % sizeof(readable),
				    bit,
				    -bit,
				    ADDR(readable) + random() % sizeof(readable),
				    ADDR(readable) };

	return values[random() % COUNT(values)];
}

static struct blip_walk_instruction any_instruction(void)
{
	uint8_t op = 1 + random() % BLIP_WALK_RECALL;
	struct blip_walk_instruction made = { op, 1 + random() % 3, random() % 2 * (random() % 4),
					      .value = any_value() };

	if (op == BLIP_WALK_THREAD_POINTER || op == BLIP_WALK_THREAD_ID)
		made.base = made.value = 0;
	if (op == BLIP_WALK_EMIT)
		made.reg = 0;
	else if (op >= BLIP_WALK_JUMP_IF_EQUAL && op <= BLIP_WALK_JUMP_IF_SEEN)
		made.target = random() % LENGTH;
	if (op == BLIP_WALK_LOAD)
		made.size = 1 << random() % 4;
	return made;
}

/* The tag has the most words that the walk may append. */
static void give_any_walk(pid_t pid)
{
	struct blip_walk_instruction instructions[LENGTH] = {};
	uint16_t words = (BLIP_WALK_MAX_OUTPUT / 8) >> random() % 16;
	bool is_spoilt = !(random() % 8);

	for (int i = 0; i < LENGTH - 1; i++)
		instructions[i] = any_instruction();
	if (is_spoilt)
		((uint8_t *)instructions)[random() % sizeof(instructions)] = random();
	/* A child may have changed its memory between the two calls. */
	CHECK(!set_walk(pid, words, 8 * words, instructions, random() % 10 ? LENGTH : 0) ||
	      (is_spoilt && errno == EINVAL) || (pid != getpid() && errno == EACCES));
}

static bool count_end(const struct stack_record *record)
{
	if (record->output) {
		CHECK(record->output->word_count <= record->output->tag);
		ends[record->output->end]++;
	}
	return true;
}

/* Forks children that exit or exec, and then execs itself. */
static void churn(void)
{
	for (int i = 0; i < 4; i++) {
		pid_t pid = fork();

		if (!pid && i % 2)
			execl("/proc/self/exe", "leave", NULL);
		if (!pid)
			_exit(0);
		work(1);
		waitpid(pid, NULL, 0);
	}
	execl("/proc/self/exe", "churn", NULL);
	_exit(1);
}

static void run_round(void)
{
	pid_t children[CHILDREN];

	begin(BLIP_MIN_RING_SIZE << random() % 3);
	for (int i = 0; i < CHILDREN; i++) {
		children[i] = fork();
		if (!children[i]) {
			close(client.device);
			churn();
		}
	}
	for (int i = 0; i < WALKS; i++) {
		give_any_walk(getpid());
		give_any_walk(children[i % CHILDREN]);
		await(1, count_end);
	}
	end();
	for (int i = 0; i < CHILDREN; i++)
		end_child(children[i]);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[0], "churn"))
		churn();
	if (argc < 4)
		return 0;
	source = argv[1];
	srandom(atoi(argv[2]));
	memset(readable, 1, sizeof(readable));
	for (int round = atoi(argv[3]); round; round--)
		run_round();
	for (size_t i = 0; i < COUNT(ends); i++)
		printf("%u\n", ends[i]);
	return 0;
}
