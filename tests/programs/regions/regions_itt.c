// SPDX-License-Identifier: GPL-2.0-only
/* regions_itt PLUGIN: knows only Intel's API. With -DPLUGIN, a library with a stub of its own. */
#include <dlfcn.h>

#include <ittnotify.h>

#include "workers.h"

#ifdef PLUGIN
void plugin_run(void);

void plugin_run(void)
{
	__itt_domain *domain = __itt_domain_create("plugin");

	__itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create("plugin task"));
	other(100);
	__itt_task_end(domain);
	__itt_pause();
}
#else
int main(int argc, char **argv)
{
	/* Made before the stub loads any library. */
	__itt_domain *early = __itt_domain_create("early");
	__itt_string_handle *solve = __itt_string_handle_create("solve");
	__itt_domain *step;
	void *plugin;

	__itt_thread_set_name("a name longer than the kernel keeps");
	__itt_pause();
	unwanted(20);
	plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
	if (!plugin)
		return 1;
	step = __itt_domain_create("time step");
	__itt_resume();

	__itt_task_begin(early, __itt_null, __itt_null, solve);
	wanted(300);
	__itt_task_end(early);

	__itt_frame_begin_v3(step, NULL);
	__itt_frame_begin_v3(step, NULL);
	__itt_marker(step, __itt_null, __itt_string_handle_create("halfway"), __itt_scope_global);
	wanted(100);
	__itt_frame_end_v3(step, NULL);

	((void (*)(void))dlsym(plugin, "plugin_run"))();
	unwanted(20);
	__itt_resume();
	other(100);

	__itt_detach();
	unwanted(20);
	__itt_resume();
	unwanted(50);
	return 0;
}
#endif
