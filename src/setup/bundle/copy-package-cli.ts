// The Dockerfile's build stage runs this script with the destination directory as its argument.
import { copyPackage } from "./copy-package.ts";

copyPackage(process.argv[2] as string);
