// SPDX-License-Identifier: MIT
/* The library that profiled programs load: it passes ITT's and Fortran's calls on to blip.h. */
#include <dlfcn.h>
#include <stdbool.h>

#include <blip/blip.h>

#include "names.h"

#define EXPORTED __attribute__((visibility("default")))
#define NAME_SIZE sizeof(((struct blip_slot *)NULL)->name)

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EXPORTED void __itt_api_init(struct itt_stub *stub, int groups);
EXPORTED void blip_library_call(int call, const char *name, size_t length);

static pid_t detached_pid;

static void call_send(enum blip_call call, const char *name)
{
	pid_t detached = __atomic_load_n(&detached_pid, __ATOMIC_RELAXED);

	if (!detached || detached != blip_syscall_(SYS_getpid))
		blip_call_(call, name);
}

void blip_library_call(int call, const char *name, size_t length)
{
	char text[NAME_SIZE];

	length = length < sizeof(text) ? length : sizeof(text) - 1;
	memcpy(text, name, length);
	text[length] = '\0';
	call_send((enum blip_call)call, text);
}

static void itt_pause(void)
{
	call_send(BLIP_CALL_PAUSE, NULL);
}

static void itt_resume(void)
{
	call_send(BLIP_CALL_RESUME, NULL);
}

static void itt_pause_scoped(int scope)
{
	if (scope & ITT_SCOPE_HOST)
		itt_pause();
}

static void itt_resume_scoped(int scope)
{
	if (scope & ITT_SCOPE_HOST)
		itt_resume();
}

static void itt_detach(void)
{
	__atomic_store_n(&detached_pid, (pid_t)blip_syscall_(SYS_getpid), __ATOMIC_RELAXED);
	blip_pause();
}

static void itt_thread_set_name(const char *name)
{
	call_send(BLIP_CALL_THREAD_NAME, name);
}

static int itt_thr_name_set(const char *name, int length)
{
	if (name)
		blip_library_call(BLIP_CALL_THREAD_NAME, name, strnlen(name, (size_t)length));
	return 0;
}

static struct itt_domain *itt_domain_create(const char *text)
{
	struct name *name = text ? name_intern(text, strlen(text)) : NULL;

	return name ? &name->domain : NULL;
}

static struct itt_string *itt_string_handle_create(const char *text)
{
	struct name *name = text ? name_intern(text, strlen(text)) : NULL;

	return name ? &name->string : NULL;
}

static void itt_task_begin(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
			   const struct itt_string *name)
{
	call_send(BLIP_CALL_TASK_BEGIN, name ? name->text : domain->name);
}

static void itt_task_begin_fn(const struct itt_domain *domain, struct itt_id id,
			      struct itt_id parent, void *function)
{
	Dl_info symbol;
	bool is_named = dladdr(function, &symbol) && symbol.dli_saddr == function;

	call_send(BLIP_CALL_TASK_BEGIN,
		  is_named && symbol.dli_sname ? symbol.dli_sname : domain->name);
}

static void itt_task_end(const struct itt_domain *domain)
{
	call_send(BLIP_CALL_TASK_END, NULL);
}

/* Frames with IDs nest. Without one, a domain has one frame at a time, and repeats are ignored. */
static void frame_switch(struct itt_domain *domain, const struct itt_id *id, bool is_open)
{
	if (id || __atomic_exchange_n(&domain->frame_is_open, is_open, __ATOMIC_RELAXED) != is_open)
		call_send(is_open ? BLIP_CALL_FRAME_BEGIN : BLIP_CALL_FRAME_END, domain->name);
}

static void itt_frame_begin_v3(struct itt_domain *domain, const struct itt_id *id)
{
	frame_switch(domain, id, true);
}

static void itt_frame_end_v3(struct itt_domain *domain, const struct itt_id *id)
{
	frame_switch(domain, id, false);
}

/* The legacy calls, whose frame is what itt_domain_create() returned. */
static void itt_frame_begin(struct itt_domain *domain)
{
	if (domain)
		frame_switch(domain, NULL, true);
}

static void itt_frame_end(struct itt_domain *domain)
{
	if (domain)
		frame_switch(domain, NULL, false);
}

static void itt_marker(const struct itt_domain *domain, struct itt_id id,
		       const struct itt_string *name, int scope)
{
	call_send(BLIP_CALL_MARK, name ? name->text : domain->name);
}

static int itt_event_create(const char *text, int length)
{
	const struct name *name = text ? name_intern(text, strnlen(text, (size_t)length)) : NULL;

	return name ? name->number : 0;
}

/* An event need not be ended, so as a task it could swallow the ends of others. */
static int itt_event_start(int event)
{
	const struct name *name = name_by_number(event);

	if (name)
		call_send(BLIP_CALL_MARK, name->string.text);
	return 0;
}

#define FUNCTION(name)                             \
	{                                          \
		"__" #name, (itt_function *)(name) \
	}

static const struct {
	const char *name;
	itt_function *function;
} functions[] = {
	FUNCTION(itt_pause),
	FUNCTION(itt_resume),
	FUNCTION(itt_pause_scoped),
	FUNCTION(itt_resume_scoped),
	FUNCTION(itt_detach),
	FUNCTION(itt_thread_set_name),
	FUNCTION(itt_thr_name_set),
	FUNCTION(itt_domain_create),
	FUNCTION(itt_string_handle_create),
	FUNCTION(itt_task_begin),
	FUNCTION(itt_task_begin_fn),
	FUNCTION(itt_task_end),
	FUNCTION(itt_frame_begin_v3),
	FUNCTION(itt_frame_end_v3),
	{ "__itt_frame_create", (itt_function *)itt_domain_create },
	FUNCTION(itt_frame_begin),
	FUNCTION(itt_frame_end),
	FUNCTION(itt_marker),
	FUNCTION(itt_event_create),
	FUNCTION(itt_event_start),
};

static itt_function *entry_function(const struct itt_entry *entry)
{
	for (size_t i = 0; i < sizeof(functions) / sizeof(functions[0]); i++)
		if (!strcmp(entry->name, functions[i].name))
			return functions[i].function;
	return entry->when_absent;
}

/* Each stub calls this once, with its mutex held. */
void __itt_api_init(struct itt_stub *stub, int groups)
{
	for (struct itt_entry *entry = stub->entries; entry->name; entry++)
		*entry->function =
			entry->group & groups ? entry_function(entry) : entry->when_absent;
	for (struct itt_domain *domain = stub->domains; domain; domain = domain->next)
		domain->enabled = 1;
}
