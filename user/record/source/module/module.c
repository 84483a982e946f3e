// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/platform.h"
#include "linux/rights.h"
#include "record/sched/switch_module.h"
#include "record/source/module/config.h"
#include "record/source/module/module.h"
#include "record/source/module/ring.h"
#include "runtime/walk_program.h"

/* Rough figures, beside the interrupt's measured cost. */
#define HANDLER_NS 100
#define KERNEL_LAYER_NS 400
#define STACK_NS 1000
#define BATCHED_NS 300

struct module_source {
	struct source source;
	int device;
	GArray *rings; /* of struct module_ring */
};

static struct module_source *module_of(struct source *source)
{
	return (struct module_source *)source;
}

static bool fail_to_open(int errnum, GError **error)
{
	if (!platform_has_module() && !platform_takes_modules())
		return fail(error, "this kernel loads no modules");
	if (!platform_has_module())
		return fail(error,
			    "the module is not loaded; load it with `%sblip-load`, or with insmod",
			    rights_sudo());
	if (errnum == ENOENT)
		return fail(error, "the module is loaded, but there is no " BLIP_DEVICE
				   " here; in a container, pass the device in");
	if (errnum == ENODEV || errnum == ENXIO)
		return fail(error,
			    BLIP_DEVICE " is not the device of the module that is loaded now; "
					"in a container, pass it in anew");
	if (errnum == EPERM || errnum == EACCES)
		return fail_advising(error, REMEDIES(PERMISSION_REMEDIES),
				     "no permission to open " BLIP_DEVICE);
	return fail_errno(error, errnum, "cannot open " BLIP_DEVICE);
}

static bool device_open(struct module_source *module, struct blip_info *info, GError **error)
{
	module->device = fd_checked(open(BLIP_DEVICE, O_RDWR | O_CLOEXEC));
	if (module->device < 0)
		return fail_to_open(errno, error);
	*info = (struct blip_info){ .size = sizeof(*info) };
	if (ioctl(module->device, BLIP_IOC_INFO, info))
		return fail_errno(error, errno, BLIP_DEVICE " is not blip's module");
	if (info->abi_version != BLIP_ABI_VERSION)
		return fail(error,
			    "the loaded module has ABI version %u, and this program needs %u; "
			    "run `%srmmod blip`, and load the blip.ko that came with it",
			    info->abi_version, BLIP_ABI_VERSION, rights_sudo());
	return true;
}

static bool add_target(struct module_source *module, u32 pid, u32 flags, GError **error)
{
	struct blip_target target = { .size = sizeof(target), .flags = flags, .pid = pid };

	if (ioctl(module->device, BLIP_IOC_ADD_TARGET, &target) && errno != ESRCH)
		return fail_errno(error, errno, "cannot follow process %u", pid);
	return true;
}

static bool add_targets(struct module_source *module, const struct target *target, GError **error)
{
	u32 flags = target->scope == SCOPE_COMMAND ? BLIP_TARGET_AT_EXEC : 0;

	if (target->scope != SCOPE_COMMAND && target->scope != SCOPE_PROCESSES)
		return true;
	array_for_each(const u32, pid, target->pids)
		if (!add_target(module, *pid, flags, error))
			return false;
	return true;
}

static bool map_rings(struct module_source *module, const struct module_plan *plan, GError **error)
{
	const struct target *target = plan->request->target;
	struct source *source = &module->source;

	module->rings = module_rings_open(module->device, &target->cpus, 0, plan->ring_size, error);
	if (!module->rings)
		return false;
	source->rings = g_new(struct source_ring, target->cpu_count);
	array_for_each(const struct module_ring, ring, module->rings)
		source->rings[source->ring_count++] = (struct source_ring){ ring->fd, ring->cpu };
	return true;
}

static u64 sample_cost_ns(const struct module_plan *plan)
{
	u64 cost_ns = plan->interrupt_ns + HANDLER_NS;

	if (plan->batches && (u32)__builtin_popcount(plan->precise_events) == plan->events.count)
		return BATCHED_NS;
	if (plan->source != BLIP_SOURCE_PMU)
		cost_ns += KERNEL_LAYER_NS;
	cost_ns = MAX(cost_ns, plan->overflow_ns);
	return cost_ns +
	       (call_graph_takes_snapshots(plan->request->settings->call_graph) ? STACK_NS : 0);
}

static void describe(struct source *source, const struct module_plan *plan)
{
	const struct blip_info *info = &plan->info;
	const struct target *target = plan->request->target;
	u64 ring_count = target->cpu_count +
			 (plan->request->settings->context_switches ? target->present_count : 0);

	source->events = plan->events;
	source->buffer_size = plan->ring_size;
	source->most_buffer_size =
		(info->ring_memory_limit - MIN(info->ring_memory_used, info->ring_memory_limit)) /
		ring_count;
	source->precise_events = plan->precise_events;
	source->blind_spots = plan->blind_spots;
	source->batches = plan->batches;
	for (u32 i = 0; i < plan->events.count; i++) {
		if (source_is_maskable(&plan->events.events[i]))
			source->blind_spots |= BLIND_MASKED_INTERRUPTS;
		source->batches &= plan->precise_events >> i & 1 || plan->events.events[i].period;
	}
	source->sample_cost_ns = sample_cost_ns(plan);
}

static void module_close(struct source *source)
{
	struct module_source *module = module_of(source);

	fd_close(&module->device);
	g_clear_pointer(&module->rings, g_array_unref);
	g_free(source->rings);
	g_free(module);
}

static bool add_switches(struct module_source *module, const struct module_plan *plan,
			 GError **error)
{
	if (!plan->request->settings->context_switches)
		return true;
	module->source.switches =
		module_switches_open(module->device, plan->ring_size, plan->request, error);
	return module->source.switches;
}

static enum blip_source_id id_of(const struct source_ops *ops)
{
	return ops == &module_pmu_source    ? BLIP_SOURCE_PMU :
	       ops == &module_shared_source ? BLIP_SOURCE_SHARED :
					      BLIP_SOURCE_TIMER;
}

static bool module_is_imprecise(const struct source_ops *ops)
{
	struct module_source module;
	struct blip_info info;
	bool is_imprecise =
		device_open(&module, &info, NULL) && info.imprecise_sources >> id_of(ops) & 1;

	fd_close(&module.device);
	return is_imprecise;
}

static struct source *module_open(const struct source_ops *ops,
				  const struct source_request *request, GError **error)
{
	struct module_plan plan = {
		.request = request,
		.events = request->events,
		.source = id_of(ops),
	};
	struct module_source *module = g_new0(struct module_source, 1);

	if (!device_open(module, &plan.info, error) ||
	    !module_configure(module->device, &plan, error) || !map_rings(module, &plan, error) ||
	    !add_targets(module, request->target, error) || !add_switches(module, &plan, error)) {
		module_close(&module->source);
		return NULL;
	}
	describe(&module->source, &plan);
	return &module->source;
}

static bool module_add_command(struct source *source, u32 pid, GError **error)
{
	return add_target(module_of(source), pid, BLIP_TARGET_AT_EXEC, error);
}

static bool module_resume(struct source *source, GError **error)
{
	return !ioctl(module_of(source)->device, BLIP_IOC_RESUME, 0) ||
	       fail_errno(error, errno, "cannot start the counters");
}

static bool module_pause(struct source *source, GError **error)
{
	return !ioctl(module_of(source)->device, BLIP_IOC_PAUSE, 0) ||
	       fail_errno(error, errno, "cannot stop the counters");
}

static void module_drain(struct source *source, u32 ring, struct sample_sink *sink)
{
	module_ring_drain(&g_array_index(module_of(source)->rings, struct module_ring, ring), sink);
}

static void append_totals(int device, u32 cpu, u32 event, GArray *list)
{
	struct blip_totals from = { .size = sizeof(from), .cpu = cpu, .event = event };
	struct record_totals totals;

	if (ioctl(device, BLIP_IOC_TOTALS, &from))
		return;
	totals = (struct record_totals){
		.event = event,
		.cpu = cpu,
		.fired = from.fired,
		.stored = from.stored,
		.lost = from.lost,
		.filtered = from.filtered,
		.idle = from.idle,
		.count = from.count,
		.enabled_ns = from.enabled_ns,
		.running_ns = from.running_ns,
	};
	g_array_append_val(list, totals);
}

static void module_totals(struct source *source, GArray *totals)
{
	for (u32 ring = 0; ring < source->ring_count; ring++) {
		for (u32 event = 0; event < source->events.count; event++)
			append_totals(module_of(source)->device, source->rings[ring].cpu, event,
				      totals);
	}
}

static bool module_describe(struct source *source, u32 pid, const struct walk_program *program)
{
	struct blip_walk walk = { .size = sizeof(walk), .pid = pid, .memory_fd = -1 };
	g_autofree char *path = g_strdup_printf("/proc/%u/mem", pid);
	int errnum;

	if (program) {
		walk.instructions = (uintptr_t)program->instructions;
		walk.instruction_count = program->length;
		walk.tag = program->tag;
		walk.max_output = program->max_output;
		walk.memory_fd = fd_checked(open(path, O_RDONLY | O_CLOEXEC));
		if (walk.memory_fd < 0)
			return false;
	}
	errnum = ioctl(module_of(source)->device, BLIP_IOC_SET_WALK, &walk) ? errno : 0;
	fd_close(&walk.memory_fd);
	errno = errnum;
	return !errnum;
}

#define MODULE_OPS(source_name)                                                                    \
	{                                                                                          \
		.name = (source_name), .open = module_open, .close = module_close,                 \
		.add_command = module_add_command, .resume = module_resume, .pause = module_pause, \
		.is_imprecise = module_is_imprecise, .drain = module_drain,                        \
		.totals = module_totals, .describe = module_describe                               \
	}

const struct source_ops module_pmu_source = MODULE_OPS("pmu");
const struct source_ops module_shared_source = MODULE_OPS("shared");
const struct source_ops module_timer_source = MODULE_OPS("timer");
