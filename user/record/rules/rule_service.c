// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/rule_service.h"

struct rule_service *rule_service_new(const struct record_image *vdso,
				      const struct notices *notices)
{
	struct rule_service *service = g_new0(struct rule_service, 1);

	finder_spawner_init(&service->spawner, vdso);
	account_init_invoker(&service->owner);
	for (enum finder_kind kind = 0; kind < FINDER_KIND_COUNT; kind++)
		service->lanes[kind] =
			rule_lane_new(&service->spawner, kind, &service->owner, notices);
	return service;
}

bool rule_service_start(struct rule_service *service)
{
	for (enum finder_kind kind = 0; kind < FINDER_KIND_COUNT; kind++)
		if (!rule_lane_start(service->lanes[kind]))
			return false;
	return true;
}

void rule_service_free(struct rule_service *service)
{
	for (enum finder_kind kind = 0; kind < FINDER_KIND_COUNT; kind++)
		rule_lane_stop(service->lanes[kind]);
	/* This also ends a lane's wait for its finder. */
	finder_spawner_stop(&service->spawner);
	for (enum finder_kind kind = 0; kind < FINDER_KIND_COUNT; kind++)
		rule_lane_free(service->lanes[kind]);
	finder_spawner_deinit(&service->spawner);
	account_deinit(&service->owner);
	g_free(service);
}
