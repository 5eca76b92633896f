import { useEffect, useState } from "preact/hooks";

/** The parsed URL fragment `#/section/id?query`. */
export interface HashRoute {
  section: string;
  id?: string;
  query: URLSearchParams;
}

function getCurrentRoute(): HashRoute {
  const [path = "", query] = location.hash.startsWith("#/") ? location.hash.split("?") : [];
  const [, section, id] = path.split("/");
  return { section: section || "runs", id, query: new URLSearchParams(query) };
}

export function useHashRoute(): HashRoute {
  const [route, setRoute] = useState(getCurrentRoute);
  useEffect(() => {
    const onHashChange = (): void => setRoute(getCurrentRoute());
    addEventListener("hashchange", onHashChange);
    return () => removeEventListener("hashchange", onHashChange);
  }, []);
  return route;
}

export const getRunRouteHash = (runId: string): string => `#/runs/${runId}`;

export function navigateToHash(hash: string): void {
  location.hash = hash;
}
