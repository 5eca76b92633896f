import type { ComponentChildren, JSX } from "preact";
import { useId, useState } from "preact/hooks";
import { handleRequestError } from "../session.ts";
import { ErrorAlert } from "./display-components.tsx";

interface AsyncAction {
  isBusy: boolean;
  error?: string;
  runAction(action: () => Promise<unknown>): Promise<void>;
}

function useAsyncAction(): AsyncAction {
  const [state, setState] = useState<Omit<AsyncAction, "runAction">>({ isBusy: false });
  const runAction: AsyncAction["runAction"] = async (action) => {
    if (state.isBusy) return;
    setState({ isBusy: true });
    try {
      await action();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error: handleRequestError(error) });
    }
  };
  return { ...state, runAction };
}

interface ActionButtonProps {
  label: string;
  /** Appended to the accessible name, to distinguish buttons that share a `label`. */
  targetName?: string;
  /** Shown in a confirmation dialog before an irreversible `action`. */
  confirmMessage?: string;
  isPrimary?: boolean;
  action(): Promise<unknown>;
}

export function ActionButton({
  label,
  targetName,
  confirmMessage,
  isPrimary,
  action,
}: ActionButtonProps): JSX.Element {
  const { isBusy, error, runAction } = useAsyncAction();
  return (
    <>
      <button
        type="button"
        class={isPrimary ? "primary" : undefined}
        aria-label={targetName && `${label} ${targetName}`}
        aria-busy={isBusy}
        onClick={() => (!confirmMessage || confirm(confirmMessage)) && runAction(action)}
      >
        {label}
      </button>
      <ErrorAlert message={error} />
    </>
  );
}

interface AsyncFormProps {
  submitLabel: string;
  onSubmit(fields: Record<string, string>, form: HTMLFormElement): Promise<unknown>;
  children: ComponentChildren;
}

export function AsyncForm({ submitLabel, onSubmit, children }: AsyncFormProps): JSX.Element {
  const { isBusy, error, runAction } = useAsyncAction();
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        const fields = Object.fromEntries(new FormData(form)) as Record<string, string>;
        void runAction(() => onSubmit(fields, form));
      }}
    >
      {children}
      <ErrorAlert message={error} />
      <button type="submit" class="primary" aria-busy={isBusy}>
        {submitLabel}
      </button>
    </form>
  );
}

interface TextInputFieldProps {
  label: string;
  name: string;
  hint?: string;
  type?: "text" | "url" | "password" | "multiline";
  required?: boolean;
  defaultValue?: string;
  placeholder?: string;
}

export function TextInputField({
  label,
  hint,
  type = "text",
  defaultValue,
  ...rest
}: TextInputFieldProps): JSX.Element {
  const id = useId();
  const inputProps = { id, defaultValue, "aria-describedby": hint && `${id}-hint`, ...rest };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {type === "multiline" ? (
        <textarea rows={4} {...inputProps} />
      ) : (
        <input
          type={type as "text"}
          autocomplete={type === "password" ? "new-password" : "off"}
          {...inputProps}
        />
      )}
      {hint && (
        <small id={`${id}-hint`} class="muted">
          {hint}
        </small>
      )}
    </div>
  );
}

interface SelectFieldProps {
  label: string;
  options: [value: string, label: string][];
  value: string;
  onChange(value: string): void;
}

export function SelectField({ label, options, value, onChange }: SelectFieldProps): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {options.map(([optionValue, optionLabel]) => (
          <option value={optionValue}>{optionLabel}</option>
        ))}
      </select>
    </div>
  );
}

export const parseDelimitedList = (input = ""): string[] => input.split(/[\s,]+/).filter(Boolean);
