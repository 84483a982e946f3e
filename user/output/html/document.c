// SPDX-License-Identifier: GPL-2.0-only
#include "output/html/document.h"

#define SHA256_SIZE 32

/* clang-format off */
#define WEB(name) ".incbin \"user/output/html/web/" name "\"\n"
#define EMBED(symbol, files)								\
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection");	\
	extern const char symbol[] __attribute__((visibility("hidden")))

EMBED(html_body, WEB("body.html"));
EMBED(html_style, WEB("theme.css") WEB("layout.css") WEB("views.css"));
/* The files make one script with one scope. The last file starts the viewer. */
EMBED(html_script,
      WEB("dom.js") WEB("format.js") WEB("payload.js") WEB("profile.js") WEB("state.js")
      WEB("sums.js") WEB("canvas.js") WEB("table.js") WEB("summary.js") WEB("waits.js")
      WEB("flame_tree.js") WEB("flame.js") WEB("functions.js") WEB("tracks.js") WEB("ruler.js")
      WEB("track_painter.js") WEB("timeline.js") WEB("source.js") WEB("comparison.js") WEB("app.js"));
/* clang-format on */

static char *text_digest(const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	gsize size = SHA256_SIZE;
	u8 digest[SHA256_SIZE];

	g_checksum_update(checksum, (const u8 *)text, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

void document_write(FILE *out, const struct payload *payload)
{
	g_autofree char *script_digest = text_digest(html_script);
	g_autofree char *style_digest = text_digest(html_style);
	g_autofree char *data = payload_encode(payload);

	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; base-uri 'none'; "
		"form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<meta name=\"generator\" content=\"blip " BLIP_VERSION "\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>blip</title>\n"
		"<style>%s</style>\n</head>\n<body>\n%s<script>%s</script>\n"
		"<script id=\"payload\" type=\"text/plain\">%s</script>\n</body>\n</html>\n",
		script_digest, style_digest, html_style, html_body, html_script, data);
}
