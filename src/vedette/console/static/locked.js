// A browser that has been let in knows the console's path, so a typed address or a bookmark works.
// Storage, unlike a cookie, belongs to one port.
const root = localStorage.getItem("root");
if (root && !location.pathname.startsWith(root) && (await fetch(`${root}api/revision`)).ok) {
  const page = location.pathname.replace(/^\/([0-9a-f]{16}(\/|$))?/, "");
  location.replace(root + page + location.search);
}
