import type { JSX } from "preact";
import { Logo } from "../../reports/view/status-icons.tsx";
import { ErrorAlert, PageHeading } from "../components/display-components.tsx";
import { AsyncForm, TextInputField } from "../components/form-controls.tsx";
import { signInWithKey } from "../session.ts";

interface SignInPageProps {
  errorMessage?: string;
  onSignIn(): Promise<void>;
}

export function SignInPage({ errorMessage, onSignIn }: SignInPageProps): JSX.Element {
  return (
    <main class="card sign-in">
      <Logo />
      <PageHeading title="Sign in" />
      <ErrorAlert message={errorMessage} />
      <AsyncForm
        submitLabel="Sign in"
        onSubmit={({ key = "" }) => signInWithKey(key).then(onSignIn)}
      >
        <TextInputField
          label="API key"
          name="key"
          type="password"
          hint="The first key is in client.json, in the coordinator's data directory. This browser does not store it."
          required
        />
      </AsyncForm>
    </main>
  );
}
