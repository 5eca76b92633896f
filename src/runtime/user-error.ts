import { HushrunError } from "../util/errors.ts";

/** An error whose `message` is written for the user. The CLI prints no stack trace for it. */
export class UserError extends HushrunError {
  /** Defaults to 2: invalid usage or input. */
  readonly exitStatus: number;

  constructor(message: string, { exitStatus = 2, cause }: UserErrorOptions = {}) {
    super(message, { cause });
    this.exitStatus = exitStatus;
  }
}

interface UserErrorOptions extends ErrorOptions {
  exitStatus?: number;
}
