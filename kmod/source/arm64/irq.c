// SPDX-License-Identifier: GPL-2.0-only
#include <linux/acpi.h>
#include <linux/irq.h>
#include <linux/of.h>
#include <linux/of_irq.h>
#include <asm/cputype.h>

#include "source/arm64/irq.h"

#define PARTITION_CELL 3 /* in a GICv3 interrupt specifier */
#define IRQ_FLAGS (IRQF_PERCPU | IRQF_NOBALANCING | IRQF_NO_AUTOEN | IRQF_NO_THREAD)

/* Only the one recording that has the PMU changes these, under its lock. */
static DEFINE_PER_CPU(unsigned int, taken_irq);

/*
 * The compatible strings are "arm,armv8-pmuv3" and one for each core, such as "arm,cortex-a53-pmu".
 * Matching their form also finds the cores that came after this file.
 */
static bool is_cpu_pmu(const struct device_node *node)
{
	static const char *const prefixes[] = {
		"arm,armv8-pmuv3", "arm,cortex-",	"arm,neoverse-",   "arm,c1-",
		"arm,rainier-",	   "brcm,vulcan-",	"cavium,thunder-", "nvidia,carmel-",
		"nvidia,denver-",  "samsung,mongoose-",
	};
	struct property *property;
	const char *compatible;

	of_property_for_each_string(node, "compatible", property, compatible) {
		for (unsigned int i = 0; i < ARRAY_SIZE(prefixes); i++) {
			if (str_has_prefix(compatible, prefixes[i]) && strstr(compatible, "-pmu"))
				return true;
		}
	}
	return false;
}

/* The CPU's position in a list of phandles: -ENOENT if there is no list, -ENODEV if not in it. */
static int find_cpu_in(const struct device_node *node, const char *list, unsigned int cpu)
{
	struct device_node *entry;
	int i;

	for (i = 0; (entry = of_parse_phandle(node, list, i)); i++) {
		bool found = of_cpu_node_to_id(entry) == cpu;

		of_node_put(entry);
		if (found)
			return i;
	}
	return i ? -ENODEV : -ENOENT;
}

/* With cores of several kinds, each kind's PMU has a partition of one per-CPU interrupt. */
static bool partition_has(struct device_node *pmu, unsigned int cpu)
{
	struct device_node *partition = NULL;
	struct of_phandle_args specifier;
	bool found;

	if (of_irq_parse_one(pmu, 0, &specifier))
		return false;
	of_node_put(specifier.np);
	if (specifier.args_count > PARTITION_CELL)
		partition = of_find_node_by_phandle(specifier.args[PARTITION_CELL]);
	found = !partition || find_cpu_in(partition, "affinity", cpu) != -ENODEV;
	of_node_put(partition);
	return found;
}

static int irq_of_node(struct device_node *pmu, unsigned int cpu)
{
	int index = find_cpu_in(pmu, "interrupt-affinity", cpu);
	int irq;

	if (index == -ENODEV)
		return 0;
	irq = of_irq_get(pmu, 0);
	if (irq <= 0)
		return 0;
	if (irq_is_percpu_devid(irq))
		return partition_has(pmu, cpu) ? irq : 0;
	/* One interrupt for each CPU; without a list, in the CPUs' order. */
	return of_irq_get(pmu, index < 0 ? cpu : index);
}

static int irq_from_device_tree(unsigned int cpu)
{
	struct device_node *node;

	for_each_node_with_property(node, "compatible") {
		bool is_usable = is_cpu_pmu(node) && of_device_is_available(node);
		int irq = is_usable ? irq_of_node(node, cpu) : 0;

		if (irq > 0) {
			of_node_put(node);
			return irq;
		}
	}
	return 0;
}

#ifdef CONFIG_ACPI
static void read_mpidr(void *mpidr)
{
	*(u64 *)mpidr = read_cpuid_mpidr() & MPIDR_HWID_BITMASK;
}

static const struct acpi_madt_generic_interrupt *find_gicc(const struct acpi_table_header *madt,
							   u64 mpidr)
{
	const size_t needed = offsetofend(struct acpi_madt_generic_interrupt, arm_mpidr);
	const void *entry = (const void *)madt + sizeof(struct acpi_table_madt);
	const void *end = (const void *)madt + madt->length;

	while (entry + needed <= end) {
		const struct acpi_madt_generic_interrupt *gicc = entry;

		if (!gicc->header.length)
			break;
		if (gicc->header.type == ACPI_MADT_TYPE_GENERIC_INTERRUPT &&
		    gicc->header.length >= needed && gicc->arm_mpidr == mpidr)
			return gicc;
		entry += gicc->header.length;
	}
	return NULL;
}

/* The mapping is left in place: it may be the kernel's, and asking again returns the same one. */
static int irq_from_madt(unsigned int cpu)
{
	const struct acpi_madt_generic_interrupt *gicc;
	struct acpi_table_header *madt;
	int irq = 0;
	u64 mpidr;

	if (smp_call_function_single(cpu, read_mpidr, &mpidr, true) ||
	    ACPI_FAILURE(acpi_get_table(ACPI_SIG_MADT, 0, &madt)))
		return 0;
	gicc = find_gicc(madt, mpidr);
	if (gicc && gicc->performance_interrupt)
		irq = acpi_register_gsi(NULL, gicc->performance_interrupt,
					gicc->flags & ACPI_MADT_PERFORMANCE_IRQ_MODE ?
						ACPI_EDGE_SENSITIVE :
						ACPI_LEVEL_SENSITIVE,
					ACPI_ACTIVE_HIGH);
	acpi_put_table(madt);
	return irq;
}
#else
static int irq_from_madt(unsigned int cpu)
{
	return 0;
}
#endif

static bool is_taken_by_blip(unsigned int irq)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		if (per_cpu(taken_irq, cpu) == irq)
			return true;
	}
	return false;
}

static int request(unsigned int irq, unsigned int cpu, irq_handler_t handler, void __percpu *data)
{
	int err;

	if (irq_is_percpu_devid(irq))
		return request_percpu_irq(irq, handler, "blip", data);
	err = irq_set_affinity(irq, cpumask_of(cpu));
	return err ?: request_irq(irq, handler, IRQ_FLAGS, "blip", per_cpu_ptr(data, cpu));
}

int pmu_irq_request(unsigned int cpu, irq_handler_t handler, void __percpu *data,
		    struct blip_refusal *refusal)
{
	int irq = acpi_disabled ? irq_from_device_tree(cpu) : irq_from_madt(cpu);
	int err = 0;

	/* One ordinary interrupt for several CPUs cannot say whose overflow it brings. */
	if (irq <= 0 || (is_taken_by_blip(irq) && !irq_is_percpu_devid(irq)))
		return blip_refuse(refusal, BLIP_REFUSED_NO_INTERRUPT, -ENODEV);
	if (!is_taken_by_blip(irq))
		err = irq_has_action(irq) ? -EBUSY : request(irq, cpu, handler, data);
	if (err == -EBUSY)
		refusal->reason = BLIP_REFUSED_KERNEL_OWNS;
	if (!err)
		per_cpu(taken_irq, cpu) = irq;
	return err;
}

void pmu_irq_free(unsigned int cpu, void __percpu *data)
{
	unsigned int irq = per_cpu(taken_irq, cpu);

	per_cpu(taken_irq, cpu) = 0;
	if (!irq_is_percpu_devid(irq))
		free_irq(irq, per_cpu_ptr(data, cpu));
	else if (!is_taken_by_blip(irq))
		free_percpu_irq(irq, data);
}

void pmu_irq_enable(void)
{
	unsigned int irq = __this_cpu_read(taken_irq);

	if (irq_is_percpu_devid(irq))
		enable_percpu_irq(irq, IRQ_TYPE_NONE);
	else
		enable_irq(irq);
}

void pmu_irq_disable(void)
{
	unsigned int irq = __this_cpu_read(taken_irq);

	if (irq_is_percpu_devid(irq))
		disable_percpu_irq(irq);
	else
		disable_irq_nosync(irq);
}
