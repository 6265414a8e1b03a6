/* trace-view open: converts, and lets the Perfetto UI in the user's browser fetch the result.
 *
 * The UI fetches from no other port than 9001. Any local user can connect there, so the file's
 * address is a secret that only the browser is told. */
#include "tools/view/command.h"
#include "tools/view/convert.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define UI "https://ui.perfetto.dev"
#define LOOPBACK "127.0.0.1"

static int port = 9001;
static gboolean no_browser;

static const GOptionEntry options[] = {
    CONVERT_OPTIONS,
    { "no-browser", 0, 0, G_OPTION_ARG_NONE, &no_browser, "print the address, and wait", NULL },
    { "port", 0, 0, G_OPTION_ARG_INT, &port,
      "listen here, for a tunnel from 9001; 0 is any free port (default: 9001)", "N" },
    { 0 },
};

struct server {
    struct event_base *base;
    struct evhttp *http;
    char *path, *address;
    bool is_fetched;
};

static void stop(struct evhttp_request *request, void *data)
{
    struct server *server = data;
    (void)request;
    server->is_fetched = true;
    event_base_loopexit(server->base, NULL);
}

static void answer(struct evhttp_request *request, void *data)
{
    struct server *server = data;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    if (strcmp(evhttp_request_get_uri(request), server->address) != 0) {
        evhttp_send_error(request, HTTP_NOTFOUND, NULL);
        return;
    }
    evhttp_add_header(headers, "Access-Control-Allow-Origin", UI);
    evhttp_add_header(headers, "Access-Control-Allow-Private-Network", "true");
    evhttp_add_header(headers, "Cache-Control", "no-cache");
    evhttp_add_header(headers, "Content-Type", "application/octet-stream");
    if (evhttp_request_get_command(request) == EVHTTP_REQ_GET) {
        struct stat status;
        int fd = open(server->path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &status) != 0 ||
            evbuffer_add_file(evhttp_request_get_output_buffer(request), fd, 0, status.st_size) !=
                0) {
            say("cannot read %s: %s", server->path, g_strerror(errno));
            evhttp_send_error(request, HTTP_INTERNAL, NULL);
            event_base_loopexit(server->base, NULL);
            return;
        }
        evhttp_request_set_on_complete_cb(request, stop, server);
    }
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void keep_silent(int severity, const char *message)
{
    (void)severity, (void)message;
}

static bool listen_on_loopback(struct server *server, GError **error)
{
    event_set_log_callback(keep_silent);
    server->base = event_base_new();
    server->http = server->base ? evhttp_new(server->base) : NULL;
    struct evhttp_bound_socket *bound =
        server->http ? evhttp_bind_socket_with_handle(server->http, LOOPBACK, (uint16_t)port)
                     : NULL;
    struct sockaddr_in own = { 0 };
    if (!bound || getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&own,
                              &(socklen_t){ sizeof own }) != 0)
        return fail(error, "cannot listen on " LOOPBACK ":%d: %s. Open %s at " UI " yourself", port,
                    g_strerror(errno), server->path);
    port = ntohs(own.sin_port);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_OPTIONS);
    evhttp_set_max_headers_size(server->http, 16384);
    evhttp_set_max_body_size(server->http, 0);
    evhttp_set_gencb(server->http, answer, server);
    return true;
}

static bool start_browser(char *url)
{
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    int count;
    if (g_shell_parse_argv(*(getenv("BROWSER") ?: "") ? getenv("BROWSER") : "xdg-open", &count,
                           &words, &error)) {
        words = g_renew(char *, words, (size_t)count + 2);
        words[count] = g_strdup(url);
        words[count + 1] = NULL;
        g_spawn_async(NULL, words, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                      NULL, NULL, &error);
    }
    if (error)
        say("cannot start a browser: %s", error->message);
    return !error;
}

static void invite(const struct server *server)
{
    bool is_remote = getenv("SSH_CONNECTION") && !getenv("BROWSER");
    g_autofree char *url = g_strdup_printf(UI "/#!/?url=http://" LOOPBACK ":%d%s",
                                           is_remote ? 9001 : port, server->address);
    if (is_remote) {
        say("this is an ssh session. Copy %s to your own machine and open it at " UI
            ", or run there:",
            server->path);
        say("  ssh -N -L 9001:" LOOPBACK ":%d %s", port, g_get_host_name());
    }
    say("%s", is_remote                           ? "and then open this address:"
              : !no_browser && start_browser(url) ? "opening this address:"
                                                  : "open this address:");
    puts(url);
    say("waiting for the browser to fetch the timeline; Ctrl-C stops");
}

static void server_deinit(struct server *server)
{
    g_clear_pointer(&server->http, evhttp_free);
    g_clear_pointer(&server->base, event_base_free);
    g_free(server->path);
    g_free(server->address);
}

static bool run_open(struct invocation *invocation, GError **error)
{
    __attribute__((cleanup(server_deinit))) struct server server = { 0 };
    if (port < 0 || port > UINT16_MAX)
        return fail_usage(error, "--port takes a number from 0 to 65535");
    if (convert_options.output && (strcmp(convert_options.output, "-") == 0 ||
                                   (g_file_test(convert_options.output, G_FILE_TEST_EXISTS) &&
                                    !g_file_test(convert_options.output, G_FILE_TEST_IS_REGULAR))))
        return fail_usage(error, "open needs -o to name a regular file");
    if (!convert(invocation, &server.path, error) || !listen_on_loopback(&server, error))
        return false;

    g_autofree char *secret = g_uuid_string_random(), *name = g_path_get_basename(server.path);
    server.address = g_strdup_printf(
        "/%s/%s", secret, g_strcanon(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_.", '_'));
    invite(&server);
    signal(SIGPIPE, SIG_IGN);
    event_base_dispatch(server.base);
    return server.is_fetched || fail(error, "the browser did not get the timeline");
}

const struct command open_command = {
    "open",
    "Convert, and open the timeline in the Perfetto UI in your browser ($BROWSER).\n"
    "The trace stays on this machine: the page fetches it once from a loopback port.",
    "prog.fntrace",
    options,
    true,
    run_open,
};
