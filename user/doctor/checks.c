// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include <blip/abi.h>
#include <liburing.h>

#include "base/file.h"
#include "base/shortage.h"
#include "doctor/checks.h"
#include "doctor/probe.h"
#include "event/model.h"
#include "linux/platform.h"
#include "linux/proc.h"
#include "linux/rights.h"

#define SECURE_BOOT_VARIABLE \
	"/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

#define REMEDY(text) REMEDIES({ (text), true })

/* Fills in @finding. It is a problem if one of the @remedies, which may be NULL, can help. */
static G_GNUC_PRINTF(3, 4) void found(struct finding *finding, const struct remedy *remedies,
				      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	finding->detail = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	finding->remedy = remedies ? remedies_join(remedies) : NULL;
}

static const struct probe *probe_with_pmu(const GArray *probes)
{
	array_for_each(const struct probe, probe, probes)
		if (!probe->refusal && event_needs_pmu(&probe->event))
			return probe;
	return NULL;
}

static void machine_check(struct finding *finding, const GArray *probes)
{
	static const char *const platforms[] = {
		[PLATFORM_METAL] = "",
		[PLATFORM_VIRTUAL] = ", in a virtual machine",
		[PLATFORM_EMULATED] = ", emulated",
	};
	struct utsname system;

	uname(&system);
	found(finding, NULL, "Linux %s on %s%s", system.release, system.machine,
	      platforms[platform_detect()]);
}

static void unloaded_module_explain(struct finding *finding)
{
	g_autofree char *headers = NULL, *first = NULL, *load = NULL;
	struct utsname system;

	if (!platform_takes_modules()) {
		found(finding, REMEDY("boot a kernel that does"),
		      "this kernel loads no modules: samples cost more, and stacks stop at 65,528 bytes");
		return;
	}
	uname(&system);
	headers = g_strdup_printf("/lib/modules/%s/build/Makefile", system.release);
	if (access(headers, F_OK))
		first = g_strdup_printf("install the headers of Linux %s, then ", system.release);
	load = g_strdup_printf("%srun '%sblip-load' (in a checkout, '%sscripts/blip-load')",
			       first ?: "", rights_sudo(), rights_sudo());
	found(finding, REMEDY(load),
	      "not loaded: samples cost more, and stacks stop at 65,528 bytes");
}

static void module_check(struct finding *finding, const GArray *probes)
{
	auto_close int fd = fd_checked(open(BLIP_DEVICE, O_RDWR | O_CLOEXEC));
	int cause = errno;
	struct blip_info info = { .size = sizeof(info) };
	g_autofree char *replace = g_strdup_printf(
		"run '%srmmod blip' and load the module that was built with this blip",
		rights_sudo());

	if (fd < 0 && !platform_has_module())
		unloaded_module_explain(finding);
	else if (fd < 0 && cause != EPERM && cause != EACCES)
		found(finding,
		      REMEDY("give the container the device, as with --device " BLIP_DEVICE),
		      "loaded, but " BLIP_DEVICE " is missing or stale: %s", g_strerror(cause));
	else if (fd < 0)
		found(finding, REMEDIES(PERMISSION_REMEDIES),
		      "loaded, but " BLIP_DEVICE " cannot be opened: %s", g_strerror(cause));
	else if (ioctl(fd, BLIP_IOC_INFO, &info) || info.abi_version != BLIP_ABI_VERSION)
		found(finding, REMEDY(replace), "loaded, but of ABI version %u instead of %u",
		      info.abi_version, BLIP_ABI_VERSION);
	else
		found(finding, NULL, "loaded; stacks of up to %u KiB", info.max_stack_size / 1024);
}

static void pmu_check(struct finding *finding, const GArray *probes)
{
	const struct probe *probe = probe_with_pmu(probes);

	if (probe)
		found(finding, NULL, "counts cycles through the source %s", probe->source);
	else if (processor_has_perf_pmu())
		found(finding, REMEDY("see the permissions and the sources below"),
		      "the kernel has one, but no source can use it");
	else if (platform_lacks_pmu_driver())
		found(finding,
		      REMEDIES({ "load the module",
				 !platform_has_module() && platform_takes_modules() },
			       { "see the source pmu below", platform_has_module() }),
		      "a boot option has turned the kernel's driver off, so only the source pmu could use it");
	else if (platform_detect() == PLATFORM_METAL)
		found(finding, REMEDY("see 'dmesg | grep -i -e pmu -e perfevents'"),
		      "the kernel has none: only CPU time and software events can be sampled");
	else
		found(finding,
		      REMEDY("turn on the hypervisor's virtual PMU (QEMU: -cpu host), or use a bare-metal machine"),
		      "none is offered: only CPU time and software events can be sampled");
}

static void names_check(struct finding *finding, const GArray *probes)
{
	g_autoptr(GError) error = NULL;
	struct model model;

	if (!model_identify(&model, &error))
		found(finding, REMEDY("unset LIBPFM_FORCE_PMU"), "%s", error->message);
	else if (model.is_forced)
		found(finding, REMEDY("unset LIBPFM_FORCE_PMU"), "forced to those of %s",
		      model.description ?: "an unknown processor");
	else if (model.table)
		found(finding, NULL, "from the vendor's table for %s", model.table);
	else if (model.name)
		found(finding, NULL, "libpfm knows this processor as %s", model.description);
	else
		found(finding,
		      REMEDY("install a newer libpfm4, or give other events by their raw codes"),
		      "libpfm does not know this processor: generic and architectural names only");
}

static void precise_check(struct finding *finding, const GArray *probes)
{
	bool is_metal = platform_detect() == PLATFORM_METAL;
	struct event event = event_default(true);
	struct processor processor;
	enum pmu_vendor vendor;
	struct probe probe;

	event.is_default = false;
	event.precision = PRECISION_REQUIRED;
	probe_run(&probe, NULL, &event);
	processor_detect(&processor);
	vendor = processor.groups[0].core.vendor;
	if (probe.refusal)
		found(finding,
		      REMEDIES({ "use a processor with PEBS (Intel) or IBS (AMD)",
				 vendor != PMU_VENDOR_INTEL && vendor != PMU_VENDOR_AMD },
			       { "use bare metal, as few hypervisors offer PEBS",
				 vendor == PMU_VENDOR_INTEL && !is_metal },
			       { "use bare metal, which IBS needs",
				 vendor == PMU_VENDOR_AMD && !is_metal },
			       { "use sudo, which IBS needs",
				 vendor == PMU_VENDOR_AMD && is_metal && remedy_sudo().can_help },
			       { "turn IBS on in the firmware",
				 vendor == PMU_VENDOR_AMD && is_metal && rights_are_privileged() },
			       { "read a hot line together with those before it", true }),
		      "none: a sample lands some instructions after its cause");
	else
		found(finding, NULL, "cycles:p works through the source %s", probe.source);
	probe_deinit(&probe);
}

static const char *paranoia_describe(long level)
{
	if (level <= 0)
		return "the whole system can be sampled";
	if (level == 1)
		return "your own processes can be sampled, with their time in the kernel";
	return level == 2 ? "your own processes can be sampled, in user mode only" :
			    "on Debian and Ubuntu, only root can sample";
}

static void permissions_check(struct finding *finding, const GArray *probes)
{
	long level = proc_read_setting("perf_event_paranoid", LONG_MAX);
	bool is_privileged = rights_are_privileged();
	g_autofree char *lower =
		g_strdup_printf("lower it with '%ssysctl kernel.perf_event_paranoid=%ld'",
				rights_sudo(), MIN(level - 1, 2));
	bool can_sample = false;

	array_for_each(const struct probe, probe, probes)
		can_sample |= !probe->refusal;
	if (level == LONG_MAX)
		found(finding, REMEDY("use a kernel with CONFIG_PERF_EVENTS"),
		      "this kernel has no perf events");
	else if (!can_sample && (is_privileged || level <= 2))
		found(finding,
		      REMEDIES(remedy_perfmon(), { "see the seccomp or SELinux policy", true }),
		      "a security policy refuses sampling, although the kernel's settings allow it");
	else if (is_privileged)
		found(finding, NULL, "privileged: the whole system can be sampled");
	else
		found(finding, level <= 0 ? NULL : REMEDIES(PERMISSION_REMEDIES, { lower, true }),
		      "kernel.perf_event_paranoid is %ld: %s", level, paranoia_describe(level));
}

static void kernel_names_check(struct finding *finding, const GArray *probes)
{
	auto_close int fd = fd_checked(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC));
	g_autofree char *advice = rights_advise_kernel_names();
	char text[4096];
	ssize_t size;

	/* Hidden addresses read as zero; so do those of the first symbols on some kernels. */
	while ((size = read(fd, text, sizeof(text) - 1)) > 0) {
		text[size] = '\0';
		if (strstr(text, "\nffff")) {
			found(finding, NULL, "readable");
			return;
		}
		if (strstr(text, " T "))
			break;
	}
	found(finding, REMEDY(advice),
	      "/proc/kallsyms hides its addresses: kernel functions get no names");
}

static void secure_boot_check(struct finding *finding, const GArray *probes)
{
	g_autofree char *signatures = proc_read_text("/sys/module/module/parameters/sig_enforce");
	g_autofree char *variable = NULL;
	gsize size = 0;
	/* Four bytes of attributes, then the value. */
	bool is_on =
		file_read_whole(SECURE_BOOT_VARIABLE, &variable, &size) && size > 4 && variable[4];

	if (!is_on && g_strcmp0(signatures, "Y"))
		found(finding, NULL, "off");
	else
		found(finding,
		      REMEDIES(
			      { "sign blip.ko with a key that the kernel trusts (mokutil --import, then the kernel's scripts/sign-file)",
				!platform_has_module() }),
		      "%s: only signed modules load",
		      is_on ? "on" : "off, but signatures are enforced");
}

static void lockdown_check(struct finding *finding, const GArray *probes)
{
	g_autofree char *modes = proc_read_text("/sys/kernel/security/lockdown");

	if (!modes)
		found(finding, NULL, "not reported by this kernel");
	else if (strstr(modes, "[confidentiality]"))
		found(finding,
		      REMEDIES({ "sample the kernel with --source driverless", true },
			       { "boot with lockdown=integrity",
				 !platform_has_boot_option("lockdown", "integrity") }),
		      "confidentiality: the module cannot sample the kernel, and only signed modules load");
	else if (strstr(modes, "[integrity]"))
		found(finding,
		      REMEDIES({ "sign blip.ko, as for Secure Boot", !platform_has_module() }),
		      "integrity: only signed modules load");
	else
		found(finding, NULL, "none");
}

static void io_uring_check(struct finding *finding, const GArray *probes)
{
	g_autofree char *enable =
		g_strdup_printf("run '%ssysctl kernel.io_uring_disabled=0'", rights_sudo());
	bool is_off = proc_read_setting("io_uring_disabled", 0);
	struct io_uring ring;
	int result = io_uring_queue_init(2, &ring, 0);

	if (!result) {
		io_uring_queue_exit(&ring);
		found(finding, NULL, "available");
		return;
	}
	found(finding,
	      REMEDIES({ enable, is_off },
		       { "use a kernel with CONFIG_IO_URING", result == -ENOSYS },
		       { "allow io_uring_setup in the container's seccomp profile",
			 !is_off && (result == -EPERM || result == -ENOSYS) },
		       { "raise ulimit -l", result == -ENOMEM }),
	      "refused (%s): blip records without it", g_strerror(-result));
}

static void watchdog_check(struct finding *finding, const GArray *probes)
{
	g_autofree char *turn_off =
		g_strdup_printf("run '%ssysctl kernel.nmi_watchdog=0'", rights_sudo());
	struct processor processor;

	processor_detect(&processor);
	if (!proc_read_setting("nmi_watchdog", 0))
		found(finding, NULL, "off");
	else if (processor.groups[0].core.vendor == PMU_VENDOR_ARM || !processor_has_perf_pmu() ||
		 !(platform_has_module() || platform_takes_modules()))
		found(finding, NULL, "on");
	else
		found(finding,
		      REMEDIES({ "give 'blip record' --take-pmu", true }, { turn_off, true }),
		      "on: it holds a counter, which keeps the source pmu out");
}

static const struct check {
	const char *key;
	const char *title;
	void (*run)(struct finding *finding, const GArray *probes);
} checks[] = {
	{ "machine", "Machine", machine_check },
	{ "module", "Module", module_check },
	{ "pmu", "PMU", pmu_check },
	{ "event_names", "Event names", names_check },
	{ "precise", "Precise events", precise_check },
	{ "permissions", "Permissions", permissions_check },
	{ "kernel_symbols", "Kernel symbols", kernel_names_check },
	{ "secure_boot", "Secure Boot", secure_boot_check },
	{ "lockdown", "Lockdown", lockdown_check },
	{ "io_uring", "io_uring", io_uring_check },
	{ "nmi_watchdog", "NMI watchdog", watchdog_check },
};

static void finding_deinit(void *data)
{
	struct finding *finding = data;

	g_free(finding->detail);
	g_free(finding->remedy);
}

GArray *checks_run(const GArray *probes)
{
	GArray *findings = g_array_new(FALSE, FALSE, sizeof(struct finding));

	g_array_set_clear_func(findings, finding_deinit);
	for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
		struct finding finding = { .key = checks[i].key, .title = checks[i].title };

		checks[i].run(&finding, probes);
		g_array_append_val(findings, finding);
	}
	return findings;
}
