/** Prevent STUN from bypassing the proxy. Which of the two flags applies depends on the binary. */
export const WEBRTC_PROXY_FLAGS = [
  "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
  "--webrtc-ip-handling-policy=disable_non_proxied_udp",
];

const NETWORK_ISOLATION_FLAGS = [
  "--disable-background-networking",
  "--disable-breakpad",
  "--disable-component-extensions-with-background-pages",
  "--disable-component-update",
  "--disable-default-apps",
  "--disable-extensions",
  "--disable-quic",
  "--disable-sync",
  "--metrics-recording-only",
  // Each context has its own proxy. Any request outside a context fails DNS resolution.
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ...WEBRTC_PROXY_FLAGS,
];

const PROMPT_SUPPRESSION_FLAGS = [
  "--disable-hang-monitor",
  "--disable-popup-blocking",
  "--disable-prompt-on-repost",
  "--disable-search-engine-choice-screen",
  "--no-default-browser-check",
  "--no-first-run",
  "--password-store=basic",
  "--use-mock-keychain",
];

const DETERMINISM_FLAGS = [
  "--allow-pre-commit-input",
  "--disable-back-forward-cache",
  "--disable-background-timer-throttling",
  "--disable-backgrounding-occluded-windows",
  "--disable-field-trial-config",
  "--disable-ipc-flooding-protection",
  "--disable-renderer-backgrounding",
  "--force-color-profile=srgb",
  // Moves shared memory to TMPDIR, which is the browser's private directory.
  "--disable-dev-shm-usage",
];

const DISABLED_FEATURES = [
  "AimEnabled",
  "AutofillServerCommunication",
  "AvoidCorsURLLoaderRestartOnRedirect",
  "AvoidUnnecessaryBeforeUnloadCheckSync",
  "DestroyProfileOnBrowserClose",
  "HttpsFirstBalancedModeAutoEnable",
  "HttpsUpgrades",
  "MediaRouter",
  "NetworkTimeServiceQuerying",
  "OptimizationHints",
  "PaintHolding",
  "PreconnectToSearch",
  // If enabled, each navigation recreates the frame and its compositor.
  "RenderDocument",
  "Translate",
];

const HEADLESS_FLAGS = [
  "--headless",
  "--hide-scrollbars",
  "--mute-audio",
  // Without a mouse, pages would detect a touch screen and disable their hover styles.
  "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
];

export function getBrowserFlags(options: {
  profileDirectory: string;
  headed: boolean;
  sandbox: boolean;
}): string[] {
  return [
    ...NETWORK_ISOLATION_FLAGS,
    ...PROMPT_SUPPRESSION_FLAGS,
    ...DETERMINISM_FLAGS,
    `--disable-features=${DISABLED_FEATURES.join(",")}`,
    "--enable-features=CDPScreenshotNewSurface",
    ...(options.headed ? [] : HEADLESS_FLAGS),
    ...(options.sandbox ? [] : ["--no-sandbox"]),
    `--user-data-dir=${options.profileDirectory}`,
    "--remote-debugging-pipe",
    "--no-startup-window",
  ];
}
