// SPDX-License-Identifier: GPL-2.0-only
#include <linux/capability.h>
#include <linux/compat.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "config.h"
#include "device.h"
#include "recording.h"
#include "ring.h"
#include "settings.h"

/* One open file. */
struct client {
	struct mutex configure_lock;
	struct recording *recording; /* set once */
};

/* Fills in as much as both sides know of a structure, and leaves the caller's size alone. */
static int reply(void __user *to, u32 user_size, const void *from, size_t size)
{
	size = min_t(size_t, size, user_size);
	return copy_to_user(to + sizeof(u32), from + sizeof(u32), size - sizeof(u32)) ? -EFAULT : 0;
}

static long get_info(void __user *arg)
{
	struct blip_info info;
	int err = argument_read(&info, sizeof(info), arg);

	if (err)
		return err;
	info = (struct blip_info){
		.size = info.size,
		.abi_version = BLIP_ABI_VERSION,
		.sources = config_source_mask(),
		.max_stack_size = max_stack_size,
		.ring_memory_limit = (u64)ring_memory_mib * SZ_1M,
		.ring_memory_used = ring_memory_used(),
		.max_cpu_percent = max_cpu_percent,
		.imprecise_sources = config_imprecise_mask(),
	};
	return reply(arg, info.size, &info, sizeof(info));
}

static long configure(struct client *client, void __user *arg)
{
	struct recording *recording;
	struct blip_config config;
	int err = argument_read(&config, sizeof(config), arg);

	if (err)
		return err;
	if (client->recording)
		return -EALREADY;

	config.refusal = (struct blip_refusal){ .cpu = -1, .event = -1 };
	recording = recording_create(&config);
	if (IS_ERR(recording))
		return reply(arg, config.size, &config, sizeof(config)) ?: PTR_ERR(recording);
	err = reply(arg, config.size, &config, sizeof(config));
	if (err) {
		recording_destroy(recording);
		return err;
	}
	/* Pairs with the acquire in device_ioctl(). */
	smp_store_release(&client->recording, recording);
	return 0;
}

static long add_target(struct recording *recording, void __user *arg)
{
	struct blip_target target;
	int err = argument_read(&target, sizeof(target), arg);

	return err ?: recording_add_target(recording, &target);
}

static long set_walk(struct recording *recording, void __user *arg)
{
	struct blip_walk walk;
	int err = argument_read(&walk, sizeof(walk), arg);

	return err ?: recording_set_walk(recording, &walk);
}

static long get_totals(struct recording *recording, void __user *arg)
{
	struct blip_totals totals;
	int err = argument_read(&totals, sizeof(totals), arg);

	err = err ?: recording_totals(recording, &totals);
	return err ?: reply(arg, totals.size, &totals, sizeof(totals));
}

static long recording_ioctl(struct recording *recording, unsigned int command, unsigned long arg)
{
	switch (command) {
	case BLIP_IOC_RING:
		return recording_open_ring(recording, arg);
	case BLIP_IOC_ADD_TARGET:
		return add_target(recording, (void __user *)arg);
	case BLIP_IOC_SET_WALK:
		return set_walk(recording, (void __user *)arg);
	case BLIP_IOC_TOTALS:
		return get_totals(recording, (void __user *)arg);
	default:
		recording_set_resumed(recording, command == BLIP_IOC_RESUME);
		return 0;
	}
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct client *client = file->private_data;
	struct recording *recording = smp_load_acquire(&client->recording);
	long result;

	switch (command) {
	case BLIP_IOC_INFO:
		return get_info((void __user *)arg);
	case BLIP_IOC_CONFIGURE:
		if (mutex_lock_killable(&client->configure_lock))
			return -EINTR;
		result = configure(client, (void __user *)arg);
		mutex_unlock(&client->configure_lock);
		return result;
	case BLIP_IOC_RING:
	case BLIP_IOC_ADD_TARGET:
	case BLIP_IOC_SET_WALK:
	case BLIP_IOC_RESUME:
	case BLIP_IOC_PAUSE:
	case BLIP_IOC_TOTALS:
		return recording ? recording_ioctl(recording, command, arg) : -ENODATA;
	default:
		return -ENOTTY;
	}
}

static int device_open(struct inode *inode, struct file *file)
{
	struct client *client;

	if (!perfmon_capable())
		return -EPERM;
	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return -ENOMEM;
	mutex_init(&client->configure_lock);
	file->private_data = client;
	return nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	struct client *client = file->private_data;

	if (client->recording)
		recording_destroy(client->recording);
	kfree(client);
	return 0;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

/* The capability guards it, not the mode: CAP_PERFMON alone must be enough. */
struct miscdevice blip_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "blip",
	.fops = &device_operations,
	.mode = 0666,
};
