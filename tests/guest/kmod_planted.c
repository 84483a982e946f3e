// SPDX-License-Identifier: GPL-2.0-only
/* Plants a fault for the debug kernel to find, in a test's build: insmod blip.ko plant=NAME */
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#define LOST_OBJECTS 20 /* a stale register or stack slot may still point at a few */

static void leak(void)
{
	for (int i = 0; i < LOST_OBJECTS; i++) {
		void *lost = kzalloc(200, GFP_KERNEL);

		OPTIMIZER_HIDE_VAR(lost);
	}
}

static void use_after_free(void)
{
	char *freed = kzalloc(200, GFP_KERNEL), *kept = freed;

	OPTIMIZER_HIDE_VAR(kept);
	kfree(freed);
	READ_ONCE(*kept);
	WRITE_ONCE(*kept, 1);
}

static void shift(void)
{
	static int bits = 40;

	WRITE_ONCE(bits, 1 << READ_ONCE(bits));
}

static void lock_order(void)
{
	static DEFINE_MUTEX(one);
	static DEFINE_MUTEX(other);
	struct mutex *locks[] = { &one, &other };

	for (int first = 0; first < 2; first++) {
		mutex_lock(locks[first]);
		mutex_lock(locks[!first]);
		mutex_unlock(locks[!first]);
		mutex_unlock(locks[first]);
	}
}

static void sleep_in_atomic(void)
{
	preempt_disable();
	might_sleep();
	preempt_enable();
}

static int plant(const char *name, const struct kernel_param *parameter)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} faults[] = {
		{ "leak", leak },
		{ "use_after_free", use_after_free },
		{ "shift", shift },
		{ "lock_order", lock_order },
		{ "sleep_in_atomic", sleep_in_atomic },
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		if (!strcmp(name, faults[i].name))
			faults[i].run();
	}
	return 0;
}

module_param_call(plant, plant, NULL, NULL, 0);
