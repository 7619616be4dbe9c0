// The server renders every page. These scripts keep the one on screen current, and add keys and comments.

import "./comments.js";
import "./forms.js";
import "./live.js";
import "./writing.js";

// The cookie has taken over, and the token should not be bookmarked or seen on a shared screen.
const address = new URL(location.href);
address.searchParams.delete("token");
history.replaceState(history.state, "", address);
